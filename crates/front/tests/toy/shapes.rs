//! Calls on a receiver whose class can change.

use inlay_front::{Bytecode, Call, Facts, History, Outline, Parse, Parser, Refusal, Request};
use inlay_ic::{ClassId, Key, MethodId, ProfileBuilder};
use inlay_inline::{Binding, DefaultPolicy, Location, MethodInfo, Methods};
use inlay_ir::{Symbol, Type::I32, Value};
use inlay_opt::Address;
use inlay_testkit::toy::SIGNATURE;

/// Method 0 sends twice to its first argument, and does this to it in between. Class N has method N.
struct Sender(fn(&mut Parse<'_>, Value));

impl Methods for Sender {
    fn info(&mut self, _: MethodId) -> MethodInfo {
        MethodInfo { size: 4, ..MethodInfo::default() }
    }

    fn resolve(&mut self, _: Location, key: Option<Key>) -> Option<MethodId> {
        Some(MethodId(key?.class().0))
    }
}

impl Bytecode for Sender {
    fn outline(&mut self, _: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        (0..4).for_each(|pos| outline.instruction(pos));
        outline.stops();
        Ok(())
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        let object = p.b.arg(0);
        match (site.method.0, site.pos) {
            (_, 3) => p.leave(&[object]),
            (0, 1) => self.0(p, object),
            (0, _) => {
                let class = p.b.load(I32, Address::new(object));
                p.push(object);
                p.invoke_by_class(class, 1);
            }
            _ => {}
        }
        Ok(())
    }

    fn class_of(&mut self, _: &mut Parse<'_>, _: Location, _: Value) -> Value {
        unreachable!("each call gives its class")
    }

    fn call(&mut self, _: &mut Parse<'_>, _: Call<'_>) {
        unreachable!("each call is inlined")
    }
}

/// The target of the second send, which has seen only class 2, after a first that saw only class 1.
fn second_target(between: fn(&mut Parse<'_>, Value)) -> (MethodId, Binding) {
    let mut profile = ProfileBuilder::new();
    let mut method = profile.method(MethodId(0), 0).unwrap();
    method.entries(100).virtual_call(0, [(ClassId(1), 100)]).unwrap();
    method.virtual_call(2, [(ClassId(2), 100)]).unwrap();
    let (profile, history) = (profile.finish().unwrap(), History::default());
    let (mut parser, mut request) = (Parser::new(), Request::new(MethodId(0), SIGNATURE));
    (request.profile, request.history) = (Some(&profile), Some(&history));
    let parsed = parser.parse(&mut Sender(between), &DefaultPolicy::default(), request).unwrap();
    let [first, second] = parsed.log.decisions() else { panic!("there are two calls") };
    assert_eq!(first.target, Some((MethodId(1), Binding::Profiled)));
    second.target.unwrap()
}

#[test]
fn a_given_class_neither_becomes_a_fact_nor_yields_to_one() {
    let target = second_target(|p, object| {
        assert_eq!(p.facts(object).exact, None);
        p.learn(object, Facts::exact(ClassId(9)));
        p.b.call(Symbol(1), SIGNATURE, &[object, object]);
    });
    assert_eq!(target, (MethodId(2), Binding::Profiled));
}

#[test]
fn a_constant_class_binds_with_no_test() {
    let target = second_target(|p, object| {
        let class = p.b.i32(3);
        p.b.store(class, Address::new(object));
    });
    assert_eq!(target, (MethodId(3), Binding::ExactClass));
}
