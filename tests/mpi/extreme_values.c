// Every built-in operation on every type against plain C, at extreme values and at lengths 1 to 65.
#include <complex.h>
#include <float.h>
#include <limits.h>
#include <math.h>

#include "check.h"

enum { kLongest = 65, kWidest = 32, kGuard = 0x5a };

typedef enum { kSum, kProd, kMin, kMax, kLand, kLor, kLxor, kBand, kBor, kBxor, kMinloc, kMaxloc } Operation;

static MPI_Op handle_of(Operation operation) {
  return (MPI_Op[]){MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,  MPI_LAND,   MPI_LOR,
                    MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC}[operation];
}

// A C type: how to write one of its extreme values, and whether `result` is `a` combined with `b`.
typedef struct {
  size_t bytes;
  void (*make)(void* at, unsigned choice);
  bool (*agrees)(Operation operation, const void* a, const void* b, const void* result);
} Reference;

#define REFERENCE(name, T, agreement, ...)                                                           \
  typedef T name##_type;                                                                             \
  static void make_##name(void* at, unsigned choice) {                                               \
    const name##_type values[] = {__VA_ARGS__};                                                      \
    *(name##_type*)at = values[choice % LENGTH(values)];                                             \
  }                                                                                                  \
  static bool agrees_##name(Operation op, const void* left, const void* right, const void* result) { \
    typedef name##_type Value;                                                                       \
    const Value a = *(const Value*)left, b = *(const Value*)right, r = *(const Value*)result;        \
    return agreement;                                                                                \
  }                                                                                                  \
  static const Reference name = {sizeof(name##_type), make_##name, agrees_##name}

// Sums and products are taken unsigned, where C defines overflow.
#define INTEGER_RESULT                                                                                     \
  (Value)((uint64_t[]){(uint64_t)a + (uint64_t)b, (uint64_t)a * (uint64_t)b, a < b ? a : b, a > b ? a : b, \
                       a && b, a || b, !a != !b, a & b, a | b, a ^ b}[op])
#define INTEGER(name, T, least, most) \
  REFERENCE(name, T, r == INTEGER_RESULT, least, most, 0, 1, (T)-1, (least) + 1, (most)-1, (most) / 2 + 1, 2)

#define SAME(x, y) ((x) == (y) ? !signbit(x) == !signbit(y) : isnan(x) && isnan(y))
#define REAL(name, T, PREFIX)                                                                         \
  REFERENCE(name, T,                                                                                  \
            op == kSum    ? SAME(r, a + b)                                                            \
            : op == kProd ? SAME(r, a * b)                                                            \
                          : r == ((op == kMin) == (a < b) ? a : b),                                   \
            PREFIX##_MAX, -PREFIX##_MAX, PREFIX##_MIN, PREFIX##_TRUE_MIN, PREFIX##_EPSILON, INFINITY, \
            -INFINITY, 0.0F, -0.0F, 1, -3)

// No product overflows, since C would then go beyond the textbook formula to recover an infinity.
#define COMPLEX(name, T, PREFIX)                                                                     \
  REFERENCE(name, T, r == (op == kSum ? a + b : a * b), 0, I, -1, 0x1p60F - 3 * I, PREFIX##_MIN + I, \
            PREFIX##_EPSILON * I + 1, -0x1p-60F * I)

#define LOCATED(name, T, least, most)                                                                     \
  typedef struct {                                                                                        \
    T value;                                                                                              \
    int index;                                                                                            \
  } name##_pair;                                                                                          \
  REFERENCE(                                                                                              \
      name, name##_pair,                                                                                  \
      r.value == ((op == kMinloc) == (a.value < b.value) ? a : b).value &&                                \
          r.index ==                                                                                      \
              ((a.value == b.value ? a.index < b.index : (op == kMinloc) == (a.value < b.value)) ? a : b) \
                  .index,                                                                                 \
      {least, 0}, {most, INT_MAX}, {most, INT_MIN}, {0, 3}, {0, -1}, {least, 7}, {1, 1})

INTEGER(int8, int8_t, INT8_MIN, INT8_MAX);
INTEGER(int16, int16_t, INT16_MIN, INT16_MAX);
INTEGER(int32, int32_t, INT32_MIN, INT32_MAX);
INTEGER(int64, int64_t, INT64_MIN, INT64_MAX);
INTEGER(uint8, uint8_t, 0, UINT8_MAX);
INTEGER(uint16, uint16_t, 0, UINT16_MAX);
INTEGER(uint32, uint32_t, 0, UINT32_MAX);
INTEGER(uint64, uint64_t, 0, UINT64_MAX);
INTEGER(character, char, CHAR_MIN, CHAR_MAX);
REFERENCE(boolean, bool, r == (op == kLand ? a && b : op == kLor ? a || b : a != b), false, true);
REAL(real32, float, FLT);
REAL(real64, double, DBL);
REAL(real_long, long double, LDBL);
COMPLEX(complex32, float complex, FLT);
COMPLEX(complex64, double complex, DBL);
COMPLEX(complex_long, long double complex, LDBL);
LOCATED(short_int, short, SHRT_MIN, SHRT_MAX);
LOCATED(int_int, int, INT_MIN, INT_MAX);
LOCATED(long_int, long, LONG_MIN, LONG_MAX);
LOCATED(float_int, float, -INFINITY, FLT_MAX);
LOCATED(double_int, double, -DBL_MAX, INFINITY);
LOCATED(long_double_int, long double, -LDBL_MAX, LDBL_MAX);

typedef void Combine(void* a, void* b, void* result, int length, MPI_Datatype type, MPI_Op op);

static void compare_lengths(Combine* combine, MPI_Datatype type, const Reference* reference,
                            Operation operation) {
  // The vectors start one element past an aligned address.
  _Alignas(64) static unsigned char space[3][(kLongest + 3) * kWidest];
  const size_t bytes = reference->bytes;
  unsigned char *a = space[0] + bytes, *b = space[1] + bytes, *result = space[2] + bytes;
  char name[MPI_MAX_OBJECT_NAME];
  MPI_Type_get_name(type, name, &(int){0});
  unsigned pair = 0;
  for (int length = 1; length <= kLongest; ++length) {
    note("%s, operation %d, length %d", name, operation, length);
    memset(space[2], kGuard, sizeof space[2]);
    for (int i = 0; i < length; ++i, ++pair) {
      reference->make(a + i * bytes, pair);
      reference->make(b + i * bytes, pair / 13);
      reference->make(result + i * bytes, pair / 13);
    }
    combine(a, b, result, length, type, handle_of(operation));
    for (int i = 0; i < length; ++i)
      CHECK(reference->agrees(operation, a + i * bytes, b + i * bytes, result + i * bytes));
    CHECK(result[-1] == kGuard && result[length * bytes] == kGuard);
  }
}

static void compare_all(Combine* combine) {
  const struct {
    const Reference* reference;
    Operation first, last;
    int count;
    MPI_Datatype types[4];
  } rows[] = {
      {&int8, kSum, kBxor, 2, {MPI_INT8_T, MPI_SIGNED_CHAR}},
      {&int16, kSum, kBxor, 2, {MPI_INT16_T, MPI_SHORT}},
      {&int32, kSum, kBxor, 2, {MPI_INT32_T, MPI_INT}},
      {&int32, kSum, kMax, 2, {MPI_INTEGER, MPI_INTEGER4}},
      {&int64, kSum, kBxor, 3, {MPI_INT64_T, MPI_LONG, MPI_LONG_LONG}},
      {&int64, kSum, kMax, 4, {MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER8}},
      {&uint8, kSum, kBxor, 2, {MPI_UINT8_T, MPI_UNSIGNED_CHAR}},
      {&uint8, kBand, kBxor, 1, {MPI_BYTE}},
      {&uint16, kSum, kBxor, 2, {MPI_UINT16_T, MPI_UNSIGNED_SHORT}},
      {&uint32, kSum, kBxor, 2, {MPI_UINT32_T, MPI_UNSIGNED}},
      {&uint64, kSum, kBxor, 3, {MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG}},
      {&character, kSum, kBxor, 1, {MPI_CHAR}},
      {&boolean, kLand, kLxor, 2, {MPI_C_BOOL, MPI_CXX_BOOL}},
      {&real32, kSum, kMax, 3, {MPI_FLOAT, MPI_REAL, MPI_REAL4}},
      {&real64, kSum, kMax, 3, {MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8}},
      {&real_long, kSum, kMax, 1, {MPI_LONG_DOUBLE}},
      {&complex32, kSum, kProd, 3, {MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX}},
      {&complex64, kSum, kProd, 3, {MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX}},
      {&complex_long, kSum, kProd, 2, {MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX}},
      {&short_int, kMinloc, kMaxloc, 1, {MPI_SHORT_INT}},
      {&int_int, kMinloc, kMaxloc, 2, {MPI_2INT, MPI_2INTEGER}},
      {&long_int, kMinloc, kMaxloc, 1, {MPI_LONG_INT}},
      {&float_int, kMinloc, kMaxloc, 1, {MPI_FLOAT_INT}},
      {&double_int, kMinloc, kMaxloc, 1, {MPI_DOUBLE_INT}},
      {&long_double_int, kMinloc, kMaxloc, 1, {MPI_LONG_DOUBLE_INT}},
  };
  for (int row = 0; row < LENGTH(rows); ++row)
    for (int i = 0; i < rows[row].count; ++i)
      for (Operation operation = rows[row].first; operation <= rows[row].last; ++operation)
        compare_lengths(combine, rows[row].types[i], rows[row].reference, operation);
}

static void combine_locally(void* a, void* b, void* result, int length, MPI_Datatype type, MPI_Op op) {
  (void)b;  // `result` starts as a copy of it
  MPI_Reduce_local(a, result, length, type, op);
}
CASE_ON(reduce_local_agrees_with_c_at_extreme_values, 1) { compare_all(combine_locally); }

static void combine_across_ranks(void* a, void* b, void* result, int length, MPI_Datatype type, MPI_Op op) {
  MPI_Allreduce(rank == 0 ? a : b, result, length, type, op, MPI_COMM_WORLD);
}
CASE_ON(allreduce_agrees_with_c_at_extreme_values, 2) { compare_all(combine_across_ranks); }
