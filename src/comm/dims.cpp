#include <algorithm>
#include <climits>

#include "comm/topology.hpp"

namespace shoal {
namespace {

// base^exponent, or some value above `limit` if it is larger.
std::int64_t power_up_to(std::int64_t base, int exponent, std::int64_t limit) {
  std::int64_t power = 1;
  for (int i = 0; i < exponent && base > 1 && power <= limit; ++i) power *= base;
  return power;
}

// Tries the factorisations in lexicographic order, each from its largest factor down, and skips those that
// cannot beat the best so far. Of several with the same gap it keeps, as MPICH does, the one whose smallest
// factors are largest.
class Balancer {
 public:
  Balancer(int product, int count) : count_(count) {
    for (int divisor = 1; divisor <= product / divisor; ++divisor) {
      if (product % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != product / divisor) divisors_.push_back(product / divisor);
    }
    std::sort(divisors_.begin(), divisors_.end());
    int rest = product;
    for (const int divisor : divisors_) {
      if (divisor == 1 || rest % divisor != 0) continue;
      primes_.push_back(divisor);
      while (rest % divisor == 0) rest /= divisor;
    }
    extend(product);
    best_.resize(count, 1);
  }

  const std::vector<int>& best() const { return best_; }

 private:
  void extend(int rest) {
    const int places = count_ - static_cast<int>(trial_.size());
    if (rest == 1) return consider(places);
    const int largest_prime =
        *std::find_if(primes_.rbegin(), primes_.rend(), [&](int p) { return rest % p == 0; });
    for (const int factor : divisors_) {
      if (!trial_.empty() && factor > trial_.back()) return;
      if (factor < largest_prime || rest % factor != 0 || power_up_to(factor, places, rest) < rest) continue;
      const std::int64_t least_allowed = std::int64_t{trial_.empty() ? factor : trial_.front()} - best_gap_;
      if (power_up_to(least_allowed, places - 1, rest) > rest / factor) return;
      trial_.push_back(factor);
      extend(rest / factor);
      trial_.pop_back();
    }
  }

  void consider(int ones) {
    const int gap = trial_.empty() ? 0 : trial_.front() - (ones > 0 ? 1 : trial_.back());
    if (gap > best_gap_ || (gap == best_gap_ && !wins_tie())) return;
    best_gap_ = gap;
    best_ = trial_;
  }

  bool wins_tie() const {
    if (trial_.size() != best_.size()) return trial_.size() > best_.size();
    return std::lexicographical_compare(best_.rbegin(), best_.rend(), trial_.rbegin(), trial_.rend());
  }

  int count_;
  std::vector<int> divisors_;  // ascending, as are the primes
  std::vector<int> primes_;
  std::vector<int> trial_;  // the factors above 1
  std::vector<int> best_;
  int best_gap_ = INT_MAX;
};

}  // namespace

Error dims_create(int nnodes, std::span<int> dims) {
  if (nnodes < 1) return fail(ErrorClass::arg, "nnodes = {} is not positive", nnodes);
  int rest = nnodes;
  int zeros = 0;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] < 0) return fail(ErrorClass::dims, "dims[{}] = {} is negative", i, dims[i]);
    if (dims[i] == 0)
      ++zeros;
    else if (rest % dims[i] == 0)
      rest /= dims[i];
    else
      return fail(ErrorClass::dims, "with dims[{}] = {}, the given dimensions do not divide nnodes = {}", i,
                  dims[i], nnodes);
  }
  if (zeros == 0 && rest != 1)
    return fail(ErrorClass::dims, "dims has no zero to fill in, and its product is {}, not nnodes = {}",
                nnodes / rest, nnodes);
  const Balancer balancer(rest, zeros);
  auto factor = balancer.best().begin();
  for (int& dim : dims)
    if (dim == 0) dim = *factor++;
  return {};
}

}  // namespace shoal
