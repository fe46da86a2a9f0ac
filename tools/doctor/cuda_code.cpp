#include "doctor/cuda_code.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace shoal::doctor {
namespace {

// NVIDIA does not document these. They are as nvcc 12 and 13 write them.
struct PartHeader {
  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t body_bytes;
};
struct ImageHeader {
  std::uint16_t kind, version;
  std::uint32_t header_bytes;
  std::uint64_t body_bytes, compression;
  std::uint16_t minor, major;  // of the PTX language
  std::uint32_t capability;
  std::uint64_t name, flags, reserved, uncompressed_bytes;
};
constexpr std::uint32_t kMagic = 0xba55ed50;
constexpr int kPtx = 1, kMachineCode = 2;
constexpr std::uint64_t kExact = 1 << 20, kFamily = 1 << 21, kCompressed = 1 << 13 | 1 << 15;

// Removes one record from the start of `bytes`.
template <class Header>
bool take(std::string_view& bytes, Header& header, std::string_view& body) {
  if (bytes.size() < sizeof header) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.header_bytes < sizeof header || header.header_bytes > bytes.size() ||
      header.body_bytes > bytes.size() - header.header_bytes)
    return false;
  body = bytes.substr(header.header_bytes, header.body_bytes);
  bytes.remove_prefix(header.header_bytes + header.body_bytes);
  return true;
}

// When nvcc links, it adds a part without code, for its default architecture whatever the others have.
bool is_hollow(const ImageHeader& header, std::string_view code) {
  constexpr std::uint64_t kSmallestWithKernel = 2048;
  if (header.flags & kCompressed) return header.uncompressed_bytes < kSmallestWithKernel;
  return code.find(".text.") == std::string_view::npos;
}

Image image_of(const ImageHeader& header) {
  using enum Image::Reach;
  // PTX 7.0 came with CUDA 11.0, and so on in step, except that 12.6 brought no new one.
  const int minor = header.minor + (header.major == 8 && header.minor >= 6);
  return {header.kind == kPtx, static_cast<int>(header.capability),
          header.flags & kExact    ? exact
          : header.flags & kFamily ? family
                                   : onward,
          header.kind == kPtx ? (header.major + 4) * 1000 + minor * 10 : 0};
}

void compare(const Binary& binary, bool named, const std::vector<Part>& parts, int card, int cuda,
             Findings& findings) {
  std::size_t lacking = 0, compiled = 0;
  int newer_cuda = 0;
  for (Part part : parts) {
    std::erase_if(part, [&](const Image& image) { return !image.suits(card); });
    const auto best =
        std::min_element(part.begin(), part.end(), [](auto& a, auto& b) { return a.cuda < b.cuda; });
    if (best == part.end())
      ++lacking;
    else if (best->cuda > cuda)
      newer_cuda = std::max(newer_cuda, best->cuda);
    else
      compiled += best->is_ptx;
  }
  const std::string rebuild = text("with -gencode arch=compute_{0},code=sm_{0}", card);
  if (lacking == parts.size())
    findings.warn(
        "CUDA code",
        text("{} has no image for this card, sm_{}, so its kernels cannot be launched", binary.name(), card),
        text("Rebuild it {}.", rebuild));
  else if (newer_cuda > 0)
    findings.warn("CUDA code",
                  text("{} has only PTX for sm_{}, which takes a driver for CUDA {}; this one is for {}",
                       binary.name(), card, cuda_version(newer_cuda), cuda_version(cuda)),
                  text("Update the driver, or rebuild it {}.", rebuild));
  else if (named && lacking > 0)  // which is the rule in libraries that choose their kernels by the card
    findings.note("CUDA code",
                  text("{} of the {} parts of {} have no image for this card, sm_{}", lacking, parts.size(),
                       binary.name(), card),
                  text("If a kernel fails to launch, compile every source file {}.", rebuild));
  else if (named && compiled > 0)
    findings.note("CUDA code", text("the driver must first compile PTX of {} for sm_{}", binary.name(), card),
                  text("It would start sooner if built {}.", rebuild));
}

}  // namespace

bool Image::suits(int card) const {
  if (reach == Reach::exact) return card == capability;
  return card >= capability && (card / 10 == capability / 10 || (is_ptx && reach == Reach::onward));
}

std::string Image::name() const {
  const char* suffix = reach == Reach::exact ? "a" : reach == Reach::family ? "f" : "";
  return text("{}_{}{}", is_ptx ? "compute" : "sm", capability, suffix);
}

Result<std::vector<Part>> cuda_parts(const Binary& binary) {
  const auto damaged = [&] {
    return fail(ErrorClass::bad_file, "the CUDA code of {} is damaged", binary.path);
  };
  std::vector<Part> parts;
  for (std::string_view rest = binary.section(".nv_fatbin"), images;;) {
    rest.remove_prefix(std::min(rest.find_first_not_of('\0'), rest.size()));
    if (rest.empty()) return parts;
    if (PartHeader header; !take(rest, header, images) || header.magic != kMagic) return damaged();
    Part part;
    bool hollow = false;
    for (std::string_view code; !images.empty();) {
      ImageHeader header;
      if (!take(images, header, code)) return damaged();
      if (header.kind == kPtx || header.kind == kMachineCode) part.push_back(image_of(header));
      hollow |= header.kind == kMachineCode && is_hollow(header, code);
    }
    if (!hollow && !part.empty()) parts.push_back(std::move(part));
  }
}

void examine_cuda_code(const Binary& binary, bool named, const Cards& cards, Findings& findings) {
  auto parts = cuda_parts(binary);
  if (!parts.ok())
    return findings.warn("CUDA code", std::string(parts.take_error().message()),
                         "Install or build it again.");
  if (parts->empty()) return;
  if (named) {
    std::set<std::tuple<bool, int, std::string>> sorted;
    for (const Part& part : *parts)
      for (const Image& image : part) sorted.emplace(image.is_ptx, image.capability, image.name());
    std::vector<std::string> names;
    names.reserve(sorted.size());
    for (const auto& [is_ptx, capability, name] : sorted) names.push_back(name);
    findings.fact("CUDA code",
                  text("{} has {}{}", binary.name(), list_some(names, 24),
                       cards.capabilities.empty() ? "; there is no GPU here to compare with" : ""));
  }
  for (const int card : cards.capabilities) compare(binary, named, *parts, card, cards.cuda, findings);
}

std::string cuda_version(int version) { return text("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace shoal::doctor
