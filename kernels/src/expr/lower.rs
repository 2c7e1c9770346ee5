//! Turning an expression's steps into Cranelift instructions.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::F64X2;
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Value};
use cranelift_frontend::FunctionBuilder;

use super::{Expr, Input, Operator, Step};

/// Emits `expr` on vectors of two `f64`, with `read` to emit its inputs, and returns its value.
pub(super) fn lower(
    builder: &mut FunctionBuilder<'_>,
    expr: &Expr,
    mut read: impl FnMut(&mut FunctionBuilder<'_>, Input) -> Value,
) -> Value {
    let mut values: Vec<Value> = Vec::with_capacity(expr.steps.len());
    for &step in &expr.steps {
        let value = match step {
            Step::Constant(value) => {
                let bytes = value.to_le_bytes().repeat(2);
                let constant = builder.func.dfg.constants.insert(bytes.into());
                builder.ins().vconst(F64X2, constant)
            }
            Step::Input(input) => read(builder, input),
            Step::Sqrt(operand) => builder.ins().sqrt(values[operand]),
            Step::Binary(Operator::Add, left, right) => builder.ins().fadd(values[left], values[right]),
            Step::Binary(Operator::Sub, left, right) => builder.ins().fsub(values[left], values[right]),
            Step::Binary(Operator::Mul, left, right) => builder.ins().fmul(values[left], values[right]),
            Step::Binary(Operator::Div, left, right) => builder.ins().fdiv(values[left], values[right]),
            Step::IfLess { value, bound, then, otherwise } => {
                let is_less = builder.ins().fcmp(FloatCC::LessThan, values[value], values[bound]);
                let mask = builder.ins().bitcast(F64X2, lane_order(), is_less);
                builder.ins().bitselect(mask, values[then], values[otherwise])
            }
        };
        values.push(value);
    }
    values[values.len() - 1]
}

/// The flags that a cast between vector types needs.
pub(super) fn lane_order() -> MemFlagsData {
    MemFlagsData::new().with_endianness(Endianness::Little)
}
