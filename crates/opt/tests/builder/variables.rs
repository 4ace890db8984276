//! The parameters that variables need.

use inlay_ir::Type::I64;
use inlay_ir::{Opcode, Pin, Signature};
use inlay_opt::Builder;

use crate::count;

#[test]
fn a_variable_that_loops_leave_alone_needs_no_parameter() {
    let mut b = Builder::new();
    for closes in [false, true] {
        b.begin(Signature::c(&[I64], &[I64]));
        let (var, seven) = (b.var(I64), b.i64(7));
        b.set(var, seven);
        let heads = [(); 3].map(|()| b.loop_label());
        for head in heads {
            b.bind(head);
            let value = b.get(var);
            b.set_pinned(Pin::P0, value);
        }
        for head in heads.into_iter().rev() {
            b.branch_if(b.arg(0), head);
            closes.then(|| b.close_loop(head));
        }
        let value = b.get(var);
        assert_eq!(b.constant_of(value), closes.then_some(7));
        b.ret(&[value]);
        assert_eq!(count(b.finish().unwrap(), Opcode::Param), 0);
    }
}
