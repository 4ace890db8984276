//! Where a VM's mistakes are reported.

use inlay_front::{Bytecode, Call, History, Outline, Parse, Parser, Refusal, Request};
use inlay_ic::{Key, MethodId};
use inlay_inline::{Location, MethodInfo, Methods, NoInlining};
use inlay_ir::{Reason, Value};
use inlay_testkit::toy::SIGNATURE;

type Mistake = fn(&mut Parse<'_>);

/// One block of four instructions that each may write local 0. The second makes the mistake.
struct Faulty(Mistake);

impl Methods for Faulty {
    fn info(&mut self, _: MethodId) -> MethodInfo {
        MethodInfo { size: 4, ..MethodInfo::default() }
    }

    fn resolve(&mut self, _: Location, _: Option<Key>) -> Option<MethodId> {
        None
    }
}

impl Bytecode for Faulty {
    fn outline(&mut self, _: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        outline.locals(3);
        for pos in 0..4 {
            outline.instruction(pos);
            outline.writes(0);
        }
        outline.stops();
        Ok(())
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        match site.pos {
            1 => self.0(p),
            3 => p.leave(&[p.b.arg(0)]),
            _ => p.set_local(0, p.b.arg(0)),
        }
        Ok(())
    }

    fn class_of(&mut self, _: &mut Parse<'_>, _: Location, _: Value) -> Value {
        unreachable!("there are no calls")
    }

    fn call(&mut self, _: &mut Parse<'_>, _: Call<'_>) {
        unreachable!("there are no calls")
    }
}

#[test]
fn an_error_names_the_instruction_that_made_it() {
    let mistakes: [Mistake; 4] = [
        |p| _ = p.local(2),
        |p| _ = p.pop(),
        |p| _ = p.b.fadd(p.b.arg(0), p.b.arg(1)),
        |p| {
            p.set_local(0, p.b.arg(1));
            p.deopt_if(p.b.arg(0), Reason::user(0));
        },
    ];
    let history = History::default();
    let mut request = Request::new(MethodId(0), SIGNATURE);
    request.history = Some(&history);
    for mistake in mistakes {
        let error = Parser::new().parse(&mut Faulty(mistake), &NoInlining, request).err().unwrap();
        assert_eq!(error.site.pos, 1, "{error}");
    }
}
