#include "gpu/local.hpp"

#include "gpu/staging.hpp"

namespace shoal::gpu {
namespace {

// The site at which kernels can touch both buffers, ready for work on them; null if there is none.
Result<Site*> common_site(Gpus& gpus, const Buffer& first, const Buffer& second) {
  if (!gpus.locator.holds(first) || !gpus.locator.holds(second)) return nullptr;
  SHOAL_LET(one, gpus.locate(first));
  SHOAL_LET(other, gpus.locate(second));
  if (one.site.get() != other.site.get() || !one.inside_allocation() || !other.inside_allocation())
    return nullptr;
  Context& context = *one.site->context;
  SHOAL_LET(fence, context.fence(Ask::later));
  SHOAL_TRY(context.follow(fence));
  one.site->note_use();
  return one.site.get();
}

}  // namespace

Result<bool> pack_locally(Gpus& gpus, const Buffer& data, const Buffer& packed, Direction direction) {
  if (gpus.locator.holds(data) && !gpus.locator.holds(packed)) {
    SHOAL_TRY(direction == Direction::pack ? read(gpus, data, 0, packed.data, data.bytes)
                                           : write(gpus, data, 0, packed.data, data.bytes));
    return true;
  }
  SHOAL_LET(site, common_site(gpus, data, packed));
  if (!site) return false;
  const Packing packing{data, address_of(packed.data), data.bytes};
  SHOAL_TRY(site->context->complete(site->packer.start({&packing, 1}, direction)));
  return true;
}

Result<bool> reduce_locally(Gpus& gpus, const Buffer& in, const Buffer& inout, OpKind op, Element element) {
  if (in.layout || !can_fold(op, element)) return false;
  SHOAL_LET(site, common_site(gpus, in, inout));
  if (!site || !site->context->has_kernels()) return false;
  const FoldArguments fold{.op = op,
                           .element = element,
                           .input_count = 2,
                           .output_count = 1,
                           .bytes = in.bytes,
                           .inputs = {address_of(in.data), address_of(inout.data)},
                           .outputs = {address_of(inout.data)}};
  SHOAL_TRY(site->context->complete(site->context->fold(fold)));
  return true;
}

}  // namespace shoal::gpu
