//===- BulkCopy.cpp - TMA: bulk copies of boxes and bytes -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A copy reads its source when it is issued and writes its destination when it
// completes, the two extremes that hardware may choose. A copy without a tensor
// map is a box of one row.
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "Reduction.h"
#include "Tcgen05.h"
#include "TensorMap.h"

#include <memory>

using namespace fp8gemm;
using namespace fp8gemm::sim;

/// A store that nobody awaits is written after this many later ones, so that a
/// long kernel does not hold a second copy of its result.
constexpr size_t kMaxUnwrittenStores = 16;

namespace {

/// The global side of one copy.
struct Box {
  std::vector<Span> spans;
  uint32_t bytes = 0;
  uint32_t swizzleBytes = 0;
  uint32_t sharedAlignment = kChunkBytes;
  const Type *element = nullptr;
};

/// Reads the operands that give the box in one lane.
using BoxReader = std::function<Box(Warp &, unsigned lane)>;

} // namespace

static const Type *typeOf(runtime::TensorMapElement element) {
  constexpr std::string_view kNames[] = {"u8", "f16", "bf16", "f32", "s32"};
  return findType(kNames[static_cast<int>(element)]);
}

static Box cutBox(const TensorMap &map, const TensorMap::Coordinates &origin) {
  auto swizzleBytes = static_cast<uint32_t>(map.spec().swizzleBytes);
  if (origin[0] * int64_t{map.elementBytes()} % kChunkBytes != 0)
    fail("misaligned box: it starts at element ", origin[0],
         " of a row, which is not a multiple of 16 bytes");
  if (swizzleBytes != 0 && map.rowBytes() != swizzleBytes)
    fail("a box narrower than its swizzle is not supported");
  return {map.clip(origin), static_cast<uint32_t>(map.boxBytes()), swizzleBytes,
          128, typeOf(map.spec().element)};
}

static BoxReader decodeTensorBox(Decoder &decoder, unsigned index,
                                 Access kind) {
  unsigned rank = 1 + decoder.requireOneOf({"1d", "2d", "3d", "4d", "5d"});
  decoder.accept("tile");
  return [=, operand = decoder.tensorAddress(index, rank)](Warp &warp,
                                                           unsigned lane) {
    TensorMap map = TensorMap::decode(readTensorMap(warp, operand.first, lane));
    if (map.spec().rank != static_cast<int>(rank))
      fail("the tensor map has rank ", map.spec().rank);
    TensorMap::Coordinates origin{};
    for (unsigned d = 0; d < rank; ++d) {
      origin[d] = warp.registers.get(operand.second[d], lane);
      if (kind == Access::Write && origin[d] < 0)
        fail("a store cannot start at the negative coordinate ", origin[d]);
    }
    return cutBox(map, origin);
  };
}

static BoxReader decodeByteRange(Decoder &decoder, unsigned index,
                                 unsigned sizeIndex) {
  Address address = decoder.address(index, Space::Global);
  auto size = decoder.use<uint32_t>(sizeIndex);
  return [=](Warp &warp, unsigned lane) {
    uint64_t start = address.in(warp.registers, lane);
    uint32_t bytes = warp.registers.get(size, lane);
    if (start % kChunkBytes != 0 || bytes % kChunkBytes != 0)
      fail("misaligned copy of ", bytes, " bytes at ", Hex{start},
           ": both must be multiples of 16");
    if (bytes > Mbarrier::kMaxCount)
      fail("a copy of ", bytes, " bytes is out of bounds in shared memory");
    return Box{{{start, 0, bytes}}, bytes};
  };
}

/// Calls `fn` with each chunk's offset in the box and in shared memory.
template <typename Fn>
static void forEachChunk(uint32_t start, uint32_t bytes, uint32_t swizzleBytes,
                         Fn fn) {
  for (uint32_t offset = 0; offset < bytes; offset += kChunkBytes)
    fn(offset, swizzle(start + offset, swizzleBytes));
}

//===----------------------------------------------------------------------===//
// Loads
//===----------------------------------------------------------------------===//

using Bytes = std::vector<uint8_t>;

/// What lies outside the tensor reads as zero.
static Bytes gather(Warp &warp, const Box &box) {
  Bytes data(box.bytes);
  for (const Span &span : box.spans)
    std::copy_n(accessGlobal(warp, span.address, span.bytes, 1, Access::Read,
                             Proxy::Async),
                span.bytes, data.begin() + span.boxOffset);
  return data;
}

static void deliver(Warp &warp, const std::shared_ptr<const Bytes> &data,
                    uint32_t swizzleBytes, SharedLocation to,
                    SharedLocation barrier) {
  Accessor who = warp.accessor();
  uint32_t bytes = data->size();
  to.cta->checkRunning();
  barrier.cta->getMbarrier(barrier.offset);
  forEachChunk(to.offset, bytes, swizzleBytes, [&](uint32_t, uint32_t at) {
    to.cta->shared.beginAsyncWrite(at, kChunkBytes, who, Proxy::Async);
  });
  warp.cta.cluster.launch.steps += bytes / 64;

  warp.cta.cluster.completeLater(warp, [=] {
    to.cta->checkRunning();
    barrier.cta->updateMbarrier(barrier.offset,
                                [&](Mbarrier &b) { b.completeBytes(bytes); });
    forEachChunk(to.offset, bytes, swizzleBytes, [&](uint32_t i, uint32_t at) {
      std::memcpy(
          to.cta->shared.endAsyncWrite(at, kChunkBytes, who, Proxy::Async),
          data->data() + i, kChunkBytes);
    });
  });
}

/// The operands from index `next` on are the mbarrier and the optional ones.
static Action decodeLoad(Decoder &decoder, Space space, BoxReader readBox,
                         unsigned next, bool signalsPair) {
  decoder.require("global");
  decoder.require("mbarrier::complete_tx::bytes");
  Address destination = decoder.address(0, space);
  Address barrierAddress =
      decoder.address(next++, signalsPair ? Space::SharedCluster : space);
  std::optional<Reg<uint16_t>> multicast;
  if (decoder.accept("multicast::cluster"))
    multicast = decoder.use<uint16_t>(next++);
  if (decoder.accept("L2::cache_hint"))
    decoder.use<uint64_t>(next);

  return [=, readBox = std::move(readBox)](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      Box box = readBox(warp, lane);
      auto to = locateShared(warp, destination, lane, box.sharedAlignment);
      auto barrier = locateShared(warp, barrierAddress, lane, Mbarrier::kBytes);
      if (!multicast && barrier.cta != to.cta &&
          !(signalsPair && barrier.cta == &to.cta->peer()))
        fail("the mbarrier must be in the destination's CTA",
             signalsPair ? " or its pair" : "");

      std::deque<Cta> &ctas = warp.cta.cluster.ctas;
      uint32_t ranks =
          multicast ? warp.registers.get(*multicast, lane) : 1u << to.cta->rank;
      checkMulticastMask(warp.cta.cluster, ranks);
      auto data = std::make_shared<const Bytes>(gather(warp, box));
      for (Cta &cta : ctas) {
        if ((ranks >> cta.rank & 1) == 0)
          continue;
        // Each pair's signal goes to the same side as the mbarrier named.
        bool toPeer = signalsPair && cta.rank % 2 != barrier.cta->rank % 2;
        deliver(warp, data, box.swizzleBytes, {&cta, to.offset},
                {toPeer ? &cta.peer() : &cta, barrier.offset});
      }
    });
  };
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

static void reduceInto(uint8_t *to, const uint8_t *from, uint32_t bytes,
                       const Reduction &reduction, unsigned elementBytes) {
  for (uint32_t i = 0; i < bytes; i += elementBytes) {
    uint64_t old = 0, value = 0;
    std::memcpy(&old, to + i, elementBytes);
    std::memcpy(&value, from + i, elementBytes);
    value = reduction.apply(old, value, /*inGlobalMemory=*/true);
    std::memcpy(to + i, &value, elementBytes);
  }
}

/// Checks the destination now, and returns what writes to it.
static Completion scatter(Warp &warp, const Box &box, Bytes data,
                          std::optional<Reduction::Kind> reduce) {
  std::vector<std::pair<uint8_t *, Span>> targets;
  targets.reserve(box.spans.size());
  for (const Span &span : box.spans)
    targets.emplace_back(accessGlobal(warp, span.address, span.bytes, 1,
                                      Access::Write, Proxy::Async),
                         span);
  std::optional<Reduction> reduction;
  if (reduce)
    reduction.emplace(*reduce, *box.element);

  return [reduction, element = box.element, targets = std::move(targets),
          data = std::move(data)] {
    for (const auto &[to, span] : targets) {
      const uint8_t *from = data.data() + span.boxOffset;
      if (reduction)
        reduceInto(to, from, span.bytes, *reduction, element->bytes());
      else
        std::copy_n(from, span.bytes, to);
    }
  };
}

static Action decodeStore(Decoder &decoder, BoxReader readBox, unsigned next,
                          std::optional<Reduction::Kind> reduce) {
  decoder.require("shared::cta");
  decoder.require("bulk_group");
  Address source = decoder.address(1, Space::Shared);
  if (decoder.accept("L2::cache_hint"))
    decoder.use<uint64_t>(next);

  return [=, readBox = std::move(readBox)](Warp &warp, LaneMask lanes) {
    SharedMemory &shared = warp.cta.shared;
    warp.forEachLane(lanes, [&](unsigned lane) {
      Box box = readBox(warp, lane);
      uint32_t start = locateOwnShared(warp, source, lane, box.sharedAlignment);
      uint32_t bytes = box.bytes, swizzleBytes = box.swizzleBytes;
      Bytes data(bytes);
      forEachChunk(start, bytes, swizzleBytes, [&](uint32_t i, uint32_t at) {
        std::memcpy(&data[i],
                    shared.beginAsyncRead(at, kChunkBytes, warp.accessor()),
                    kChunkBytes);
      });
      warp.cta.cluster.launch.steps += bytes / 64;

      CopyQueues &queues = warp.copyQueues[lane];
      queues.bulkReads.push([&shared, start, bytes, swizzleBytes] {
        forEachChunk(start, bytes, swizzleBytes, [&](uint32_t, uint32_t at) {
          shared.endAsyncRead(at, kChunkBytes);
        });
      });
      GroupQueue &writes = queues.bulkWrites;
      writes.push(scatter(warp, box, std::move(data), reduce));
      if (writes.size() > kMaxUnwrittenStores)
        writes.completeOperations(writes.numIssued() - kMaxUnwrittenStores);
    });
  };
}

//===----------------------------------------------------------------------===//
// Opcodes
//===----------------------------------------------------------------------===//

static Action decodeCopy(Decoder &decoder, bool hasTensorMap) {
  Space to = decoder.space();
  Access kind = to == Space::Global ? Access::Write : Access::Read;
  unsigned globalOperand = kind == Access::Write ? 0 : 1;
  BoxReader readBox = hasTensorMap
                          ? decodeTensorBox(decoder, globalOperand, kind)
                          : decodeByteRange(decoder, globalOperand, 2);
  unsigned next = hasTensorMap ? 2 : 3;
  if (to == Space::Global)
    return decodeStore(decoder, std::move(readBox), next, std::nullopt);
  if (to != Space::Shared && to != Space::SharedCluster)
    fail("the destination must be global or shared");
  std::optional<unsigned> group;
  if (hasTensorMap)
    group = decoder.acceptOneOf({"cta_group::1", "cta_group::2"});
  if (group)
    requireTensorMemory(decoder);
  return decodeLoad(decoder, to, std::move(readBox), next, group == 1);
}

static Action decodeTensorReduce(Decoder &decoder) {
  decoder.require("global");
  Reduction::Kind kind = Reduction::decodeKind(decoder);
  return decodeStore(decoder, decodeTensorBox(decoder, 0, Access::Write), 2,
                     kind);
}

static Action decodeBulkPrefetch(Decoder &decoder, bool hasTensorMap) {
  decoder.require("L2");
  decoder.require("global");
  if (decoder.accept("L2::cache_hint"))
    decoder.use<uint64_t>(hasTensorMap ? 1 : 2);
  BoxReader readBox = hasTensorMap ? decodeTensorBox(decoder, 0, Access::Read)
                                   : decodeByteRange(decoder, 0, 1);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) { readBox(warp, lane); });
  };
}

static Action decodeCommit(Decoder &) {
  return [](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      warp.copyQueues[lane].bulkReads.commit();
      warp.copyQueues[lane].bulkWrites.commit();
    });
  };
}

static Action decodeWait(Decoder &decoder) {
  bool onlyReads = decoder.accept("read");
  int64_t newest = decoder.immediate(0, 0, INT32_MAX);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      CopyQueues &queues = warp.copyQueues[lane];
      uint64_t numGroups = queues.bulkReads.groupsBefore(newest);
      queues.bulkReads.completeGroups(numGroups);
      if (!onlyReads)
        queues.bulkWrites.completeGroups(numGroups);
    });
  };
}

void sim::addBulkCopyInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"cp.async.bulk", [](Decoder &d) { return decodeCopy(d, false); }},
      {"cp.async.bulk.tensor", [](Decoder &d) { return decodeCopy(d, true); }},
      {"cp.reduce.async.bulk.tensor", decodeTensorReduce},
      {"cp.async.bulk.prefetch",
       [](Decoder &d) { return decodeBulkPrefetch(d, false); }},
      {"cp.async.bulk.prefetch.tensor",
       [](Decoder &d) { return decodeBulkPrefetch(d, true); }},
      {"cp.async.bulk.commit_group", decodeCommit},
      {"cp.async.bulk.wait_group", decodeWait},
  });
}
