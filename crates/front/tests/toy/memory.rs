//! The parser when memory runs out.

use inlay_front::{History, Parser, Request};
use inlay_ic::MethodId;
use inlay_inline::DefaultPolicy;
use inlay_testkit::toy::{SIGNATURE, Shape, Toy, generate};
use inlay_testkit::{Dice, ration, seeded_bytes};

#[global_allocator]
static ALLOCATOR: ration::Rationed = ration::Rationed;

#[test]
fn each_failed_allocation_is_an_error_and_a_warm_parser_makes_none() {
    let (history, policy) = (History::default(), DefaultPolicy::default());
    for seed in 0..8 {
        let shape = Shape { methods: 6, statements: 12 };
        let program = generate(&mut Dice::new(&seeded_bytes(seed, 2000)), shape).program;
        let profile = program.profile([[seed as i64, -3]; 80], true);
        let mut request = Request::new(MethodId(0), SIGNATURE);
        (request.profile, request.history) = (Some(&profile), Some(&history));
        let parse = |parser: &mut Parser, allowed| {
            let mut toy = Toy { outlined: Vec::with_capacity(10_000), ..Toy::new(&program) };
            let parsed =
                ration::with_allocations(allowed, || parser.parse(&mut toy, &policy, request));
            parsed.map(|parsed| parsed.function.to_string()).map_err(|error| error.error)
        };
        let expected = parse(&mut Parser::new(), usize::MAX);
        for allowed in 0.. {
            let mut parser = Parser::new();
            let first = parse(&mut parser, allowed);
            assert_eq!(parse(&mut parser, usize::MAX), expected);
            if first.is_ok() {
                assert_eq!((&first, &parse(&mut parser, 0)), (&expected, &expected));
                break;
            }
            assert_eq!(first, Err(inlay_base::Error::OutOfMemory));
        }
    }
}
