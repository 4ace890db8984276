//! Where a VM's mistakes are reported.

use inlay_front::{Bytecode, Call, History, Outline, Parse, Parser, Refusal, Request};
use inlay_ic::{ClassId, Key, MethodId, ProfileBuilder};
use inlay_inline::{DefaultPolicy, Location, MethodInfo, Methods, NoInlining};
use inlay_ir::{Reason, Signature, Symbol, Value};
use inlay_testkit::toy::SIGNATURE;

type Mistake = fn(&mut Parse<'_>);

/// One block of four instructions that each may write local 0. The second makes the mistake.
struct Faulty(Mistake, Ending);

/// Completes the outline.
type Ending = fn(&mut Outline);

impl Methods for Faulty {
    fn info(&mut self, _: MethodId) -> MethodInfo {
        MethodInfo { size: 4, ..MethodInfo::default() }
    }

    fn resolve(&mut self, _: Location, _: Option<Key>) -> Option<MethodId> {
        Some(MethodId(1))
    }
}

impl Bytecode for Faulty {
    fn outline(&mut self, _: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        outline.locals(3);
        for pos in 0..4 {
            outline.instruction(pos);
            outline.writes(0);
        }
        self.1(outline);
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

    fn class_of(&mut self, _: &mut Parse<'_>, _: Location, receiver: Value) -> Value {
        receiver
    }

    fn call(&mut self, _: &mut Parse<'_>, _: Call<'_>) {
        unreachable!("no call gets this far")
    }
}

#[test]
fn an_error_names_the_instruction_that_made_it() {
    let mistakes: [(Mistake, _); 6] = [
        (|p| _ = p.local(2), Some(2)),
        (|p| p.set_local(1, p.b.arg(0)), Some(1)),
        // Only the first mistake counts.
        (|p| _ = (p.pop(), p.local(2)), None),
        (|p| _ = p.pop(), None),
        (|p| _ = p.b.fadd(p.b.arg(0), p.b.arg(1)), None),
        (
            |p| {
                p.set_local(0, p.b.arg(1));
                p.deopt_if(p.b.arg(0), Reason::user(0));
            },
            None,
        ),
    ];
    let history = History::default();
    let mut request = Request::new(MethodId(0), SIGNATURE);
    request.history = Some(&history);
    for (mistake, local) in mistakes {
        let vm = &mut Faulty(mistake, Outline::stops);
        let error = Parser::new().parse(vm, &NoInlining, request).err().unwrap();
        assert_eq!((error.site.pos, error.local), (1, local), "{error}");
        let named = local.map_or(String::new(), |local| format!(", local {local}"));
        assert!(error.to_string().starts_with(&format!("method 0, position 1{named}: ")));
    }
}

#[test]
fn an_error_in_the_outline_names_its_instruction() {
    let endings: [(Ending, _, _); 4] = [
        (|_| {}, 3, "must not fall through"),
        (
            |o| {
                o.branches_to(9);
                o.stops();
            },
            3,
            "does not lead to an instruction",
        ),
        (
            |o| {
                o.instruction(2);
                o.stops();
            },
            2,
            "must increase",
        ),
        (
            |o| {
                o.instruction(4);
                o.stops();
            },
            4,
            "not below the method's size",
        ),
    ];
    // One parser, so that a position left over from the last parse would show.
    let (mut parser, request) = (Parser::new(), Request::new(MethodId(0), SIGNATURE));
    for (ending, pos, cause) in endings {
        let error = parser.parse(&mut Faulty(|_| {}, ending), &NoInlining, request).err().unwrap();
        assert!(error.site.pos == pos && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_class_must_be_an_i32() {
    let mut profile = ProfileBuilder::new();
    let mut method = profile.method(MethodId(0), 0).unwrap();
    method.entries(100).virtual_call(1, [(ClassId(1), 100)]).unwrap();
    let (profile, mut request) = (profile.finish().unwrap(), Request::new(MethodId(0), SIGNATURE));
    request.profile = Some(&profile);
    let vm = &mut Faulty(
        |p| {
            p.push(p.b.arg(0));
            p.invoke_virtual(1);
        },
        Outline::stops,
    );
    let error = Parser::new().parse(vm, &DefaultPolicy::default(), request).err().unwrap();
    assert_eq!(error.to_string(), "method 0, position 1: bytecode: `class_of` must give an i32");
}

#[test]
fn a_given_class_must_be_an_i32() {
    let error = error_of(|p| {
        p.push(p.b.arg(0));
        p.invoke_by_class(p.b.arg(1), 1);
    });
    assert!(error.ends_with("`invoke_by_class` takes the class as an i32"), "{error}");
}

#[test]
fn a_call_takes_its_arguments_from_the_stack_and_comes_last() {
    let mistakes: [(Mistake, _); 4] = [
        (|p| p.invoke(MethodId(1), 1), "the operand stack is too shallow"),
        (|p| (0..2).for_each(|_| p.invoke(MethodId(1), 0)), "and only one"),
        (
            |p| {
                p.push(p.b.arg(0));
                p.invoke(MethodId(1), 0);
                let not_the_result = p.pop();
                p.set_local(0, not_the_result);
            },
            "cannot push or pop after its call",
        ),
        (
            |p| {
                p.push(p.b.arg(0));
                p.invoke(MethodId(1), 0);
                let not_the_result = p.pop();
                let negated = p.b.neg(not_the_result);
                p.push(negated);
            },
            "cannot push or pop after its call",
        ),
    ];
    for (mistake, cause) in mistakes {
        let error = error_of(mistake);
        assert!(error.starts_with("method 0, position 1: ") && error.ends_with(cause), "{error}");
    }
}

fn error_of(mistake: Mistake) -> String {
    let (vm, request) =
        (&mut Faulty(mistake, Outline::stops), Request::new(MethodId(0), SIGNATURE));
    Parser::new().parse(vm, &NoInlining, request).err().unwrap().to_string()
}

/// Method 0 calls method 1, which returns through the builder.
struct Abrupt;

impl Methods for Abrupt {
    fn info(&mut self, _: MethodId) -> MethodInfo {
        MethodInfo { size: 2, ..MethodInfo::default() }
    }

    fn resolve(&mut self, _: Location, _: Option<Key>) -> Option<MethodId> {
        None
    }
}

impl Bytecode for Abrupt {
    fn outline(&mut self, _: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        (0..2).for_each(|pos| outline.instruction(pos));
        outline.stops();
        Ok(())
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        match (site.method.0, site.pos) {
            (0, 0) => p.invoke(MethodId(1), 0),
            (_, 0) => {}
            _ => p.b.ret(&[]),
        }
        Ok(())
    }

    fn class_of(&mut self, _: &mut Parse<'_>, _: Location, receiver: Value) -> Value {
        receiver
    }

    fn call(&mut self, p: &mut Parse<'_>, _: Call<'_>) {
        p.call_code(Symbol(1), Signature::fast(&[], &[]), &[]);
    }
}

#[test]
fn a_method_that_returns_through_the_builder_is_called_and_not_inlined() {
    let (mut parser, request) =
        (Parser::new(), Request::new(MethodId(0), Signature::fast(&[], &[])));
    let parsed = parser.parse(&mut Abrupt, &DefaultPolicy::default(), request).unwrap();
    assert_eq!((parsed.log.inlined(), parsed.function.calls.len()), (0, 1));
    let tree = parsed.log.tree(&|_, out: &mut dyn std::fmt::Write| out.write_str("m")).to_string();
    assert!(tree.contains("must return with `Parse::leave`"), "{tree}");
}
