//===- Utils.h - What the passes share --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_UTILS_H
#define FP8GEMM_TRANSFORMS_UTILS_H

#include "fp8gemm/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Builders.h"

namespace mlir::fp8gemm {

/// Calls `rewrite`, which may erase its op, on each `OpTy` under `root`, until
/// one call fails.
template <typename OpTy, typename Fn>
LogicalResult rewriteEach(Operation *root, Fn &&rewrite) {
  SmallVector<OpTy> ops;
  root->walk([&](OpTy op) { ops.push_back(op); });
  for (OpTy op : ops) {
    if constexpr (std::is_void_v<std::invoke_result_t<Fn, OpTy>>)
      rewrite(op);
    else if (failed(rewrite(op)))
      return failure();
  }
  return success();
}

/// The schedule of the kernel around `op`. Reports it if there is none.
FailureOr<Schedule> getKernelSchedule(Operation *op);

/// The same for its plan.
FailureOr<PlanAttr> getKernelPlan(Operation *op);

/// Whether `root` is or holds an op that `matches`.
bool holds(Operation *root, function_ref<bool(Operation *)> matches);

/// Whether `op` only works out an index or a view of a matrix, so that each
/// role can have a copy.
bool isIndexArithmetic(Operation &op);

/// Gives a role its own copy of a `for_each_tile` or an `scf.for`, with no
/// accumulators and an empty body, which it returns.
Block *cloneEmptyLoop(ImplicitLocOpBuilder &b, Operation &loop,
                      IRMapping &mapping);

/// An unsigned integer in the IR, whose operators emit arith ops at the
/// builder's insertion point. It lets index arithmetic read as arithmetic.
class Int {
public:
  Int(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  /// A constant; an i32 by default.
  Int(ImplicitLocOpBuilder &builder, int64_t constant, Type type = {});

  operator Value() const { return value; }

  template <typename T>
  Int operator+(T x) const {
    return apply<arith::AddIOp>(x);
  }
  template <typename T>
  Int operator-(T x) const {
    return apply<arith::SubIOp>(x);
  }
  template <typename T>
  Int operator*(T x) const {
    return apply<arith::MulIOp>(x);
  }
  template <typename T>
  Int operator/(T x) const {
    return apply<arith::DivUIOp>(x);
  }
  template <typename T>
  Int operator%(T x) const {
    return apply<arith::RemUIOp>(x);
  }
  template <typename T>
  Int operator&(T x) const {
    return apply<arith::AndIOp>(x);
  }
  template <typename T>
  Int operator|(T x) const {
    return apply<arith::OrIOp>(x);
  }
  template <typename T>
  Int operator^(T x) const {
    return apply<arith::XOrIOp>(x);
  }
  template <typename T>
  Int operator<<(T x) const {
    return apply<arith::ShLIOp>(x);
  }
  template <typename T>
  Int min(T x) const {
    return apply<arith::MinUIOp>(x);
  }
  template <typename T>
  Int max(T x) const {
    return apply<arith::MaxUIOp>(x);
  }
  Int ceilDiv(int64_t x) const { return (*this + (x - 1)) / x; }

  template <typename T>
  Int operator==(T x) const {
    return compare(arith::CmpIPredicate::eq, x);
  }
  template <typename T>
  Int operator!=(T x) const {
    return compare(arith::CmpIPredicate::ne, x);
  }
  template <typename T>
  Int operator<(T x) const {
    return compare(arith::CmpIPredicate::ult, x);
  }

  /// `this ? x : y`.
  Int select(Value x, Value y) const;
  /// The same number in `bits` bits.
  Int resize(unsigned bits) const;

private:
  Value promote(Value other) const { return other; }
  Value promote(int64_t other) const {
    return Int(*builder, other, value.getType());
  }

  template <typename OpTy, typename T>
  Int apply(T x) const {
    return {*builder, builder->createOrFold<OpTy>(value, promote(x))};
  }
  template <typename T>
  Int compare(arith::CmpIPredicate predicate, T x) const {
    return {*builder,
            builder->createOrFold<arith::CmpIOp>(predicate, value, promote(x))};
  }

  ImplicitLocOpBuilder *builder;
  Value value;
};

/// A size of a tensor, on the host.
Int getSize(ImplicitLocOpBuilder &b, Value tensor, int64_t dimension);

/// Refuses a call for which `condition` does not hold.
void require(ImplicitLocOpBuilder &b, Value condition, const Twine &message);
void require(ImplicitLocOpBuilder &b, const SizeRelation &relation);

/// `operand`, or else a copy of it if TMA cannot read it.
Value alignIfNeeded(ImplicitLocOpBuilder &b, Value operand);
/// Whether an earlier op has written `tensor` there, with aligned rows.
bool isInWorkspace(Value tensor);
/// Erases a quantizer of whose results only the sizes are still used.
void eraseQuantizer(DestinationStyleOpInterface quantizer);

/// Emits `if (condition) then(); else otherwise();`.
void emitIf(ImplicitLocOpBuilder &b, Value condition, function_ref<void()> then,
            function_ref<void()> otherwise = nullptr);

/// Emits `for (i = begin; i < end; i += step) body(i);`.
void emitFor(ImplicitLocOpBuilder &b, Value begin, Value end, Value step,
             function_ref<void(Int)> body);

/// Emits `condition ? then() : otherwise()`.
SmallVector<Value> emitChoice(ImplicitLocOpBuilder &b, Value condition,
                              function_ref<SmallVector<Value>()> then,
                              function_ref<SmallVector<Value>()> otherwise);

/// Emits `body(i)` for a `size` that is in `ranges[i]`.
ResultRange emitDispatch(ImplicitLocOpBuilder &b, Value size, TypeRange types,
                         ArrayRef<SizeRanges> ranges,
                         function_ref<SmallVector<Value>(size_t)> body);

/// The warp's index in its role, or in the CTA if it has none.
Int getWarpId(ImplicitLocOpBuilder &b);

/// The closest `OpTy` in which `b` inserts; null if there is none.
template <typename OpTy>
OpTy getEnclosing(OpBuilder &b) {
  Operation *scope = b.getBlock()->getParentOp();
  return isa<OpTy>(scope) ? cast<OpTy>(scope) : scope->getParentOfType<OpTy>();
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_UTILS_H
