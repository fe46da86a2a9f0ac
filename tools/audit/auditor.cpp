// An LD_AUDIT module that sends the dynamic loader to Shoal whenever it looks for an MPI library. Nothing
// else beats both RPATH and dlopen() of a path. The names that Shoal answers to are the links beside this
// file.
//
// It is loaded into every process of a job, so it links nothing: a second copy of libc would slow each start.
#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "audit/elf_names.hpp"

namespace {

// The loader holds its lock during a search, and copies the result before the next.
char path[PATH_MAX];
char* file_name;  // the part of `path` after this module's directory; null if that is unknown

long system_call(long number, long a, const void* b = nullptr, long c = 0, long d = 0) {
#if defined(__x86_64__)
  register long fourth asm("r10") = d;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register const void* x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
#else
#error "The auditor needs this architecture's system call instruction."
#endif
}

bool exists(const char* file) { return system_call(SYS_faccessat, AT_FDCWD, file, F_OK) == 0; }

// What follows `prefix` in `text`, or null if it does not start so.
const char* after(const char* text, const char* prefix) {
  for (; *prefix; ++prefix, ++text)
    if (*text != *prefix) return nullptr;
  return text;
}

// What follows the first `part` in `text`, or null.
const char* after_first(const char* text, const char* part) {
  for (; *text; ++text)
    if (const char* rest = after(text, part)) return rest;
  return nullptr;
}

const char* base_name(const char* text) {
  while (const char* rest = after_first(text, "/")) text = rest;
  return text;
}

// Points `path` at Shoal's file of this name, if there is one. libmpi.so.40.30.4 counts as libmpi.so.40.
bool find_link(const char* name) {
  const char* version = after_first(name, ".so.");
  int length = 0;
  for (; name[length] && !(version && name + length >= version && name[length] == '.'); ++length) {
    if (length == shoal::audit::kMaxName) return false;
    file_name[length] = name[length];
  }
  file_name[length] = '\0';
  return exists(path);
}

// An unversioned name says nothing of the ABI, but the file that it leads to has a soname.
bool find_link_for_soname_of(const char* library) {
  const long file = system_call(SYS_openat, AT_FDCWD, library, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool found = shoal::audit::any_dynamic_name(
      [&](void* into, long length, long offset) {
        return system_call(SYS_pread64, file, into, length, offset);
      },
      DT_SONAME, find_link);
  system_call(SYS_close, file);
  return found;
}

bool redirect(const char* wanted, unsigned stage) {
  const char* name = base_name(wanted);
  if (after(name, "libmpi")) {
    if (stage == LA_SER_ORIG && find_link(name)) return true;
    const char* version = after_first(name, ".so");
    return version && !*version && name != wanted && find_link_for_soname_of(wanted);
  }
  // Open MPI's wrappers link these into programs that use nothing in them, but its own commands need the real
  // ones. A search that reaches the default directories has failed everywhere else.
  const bool internal = after(name, "libopen-rte.so.40") || after(name, "libopen-pal.so.40");
  return internal && stage == LA_SER_DEFAULT && !exists(wanted) && find_link(SHOAL_PLACEHOLDER);
}

// The loader passes the environment to constructors, and LD_AUDIT holds this module's path.
[[gnu::constructor]] void find_own_directory(int /*count*/, char** /*words*/, char** environment) {
  for (; environment && *environment; ++environment) {
    const char* list = after(*environment, "LD_AUDIT=");
    const char* end = list ? after_first(list, "/" SHOAL_AUDITOR) : nullptr;
    if (!end || end - list >= PATH_MAX - shoal::audit::kMaxName) continue;
    end -= sizeof SHOAL_AUDITOR - 1;
    for (file_name = path; list < end; ++list) {
      *file_name = *list;
      file_name = *list == ':' ? path : file_name + 1;
    }
  }
}

}  // namespace

extern "C" {

unsigned la_version(unsigned offered) { return offered < LAV_CURRENT ? offered : LAV_CURRENT; }

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned stage) {
  return file_name && redirect(name, stage) ? path : const_cast<char*>(name);
}
}
