//! The parser when memory runs out.

use inlay_base::{Error, Limits};
use inlay_front::{History, Parser, Request};
use inlay_ic::MethodId;
use inlay_inline::{DefaultPolicy, NoInlining};
use inlay_testkit::ration::{Rationed, sweep, with_allocations};
use inlay_testkit::toy::{
    Generated, Op::*, Program, RUNNING, SIGNATURE, Shape, Toy, generate, lies,
};
use inlay_testkit::{Dice, seeded_bytes};

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

/// The seed chooses among profiles, recording, on-stack replacement, kept analyses and many locals.
#[test]
fn each_failed_allocation_is_an_error_and_a_warm_parser_makes_none() {
    let (history, policy, mut inlined) = (History::default(), DefaultPolicy::default(), 0);
    for seed in 0..std::env::var("INLAY_SEEDS").map_or(14, |count| count.parse().unwrap()) {
        let (bytes, shape) = (seeded_bytes(seed, 2000), Shape { methods: 6, statements: 12 });
        let dice = &mut Dice::new(&bytes);
        let Generated { program, starts } = generate(dice, shape);
        let profile = match seed % 3 {
            2 => lies(dice, &program),
            _ => program.profile([[seed as i64, -3]; 80], true),
        };
        let (start, counters) =
            (starts.last().copied().filter(|_| seed % 5 == 4), program.counters());
        let record = |method: MethodId| counters.get(method.0 as usize);
        let mut request = Request::new(MethodId(0), start.map_or(SIGNATURE, |_| RUNNING));
        (request.profile, request.history, request.start) = (Some(&profile), Some(&history), start);
        request.record = (seed % 7 == 6).then_some(&record);

        let stride = [1, 60][seed as usize / 2 % 2];
        let toy = || Toy { outlined: Vec::with_capacity(10_000), stride, ..Toy::new(&program) };
        let (mut warm, mut vm) = (Parser::new(), toy());
        let expected = warm.parse(&mut vm, &policy, request).unwrap().function.try_clone().unwrap();
        let again = with_allocations(0, || warm.parse(&mut vm, &policy, request)).unwrap();
        assert_eq!(*again.function, expected);

        // A sweep's cost grows with the square of the size.
        if expected.insts.len() < 500 {
            let new = || (Parser::new().keeping_analyses(4 * (seed % 2) as u8), toy());
            sweep(Error::OutOfMemory, new, |(parser, toy)| {
                let parsed = parser.parse(toy, &policy, request).map_err(|error| error.error)?;
                Ok((parsed.function.try_clone()?, parsed.table.try_clone()?))
            });
            inlined += again.log.inlined();
        }
    }
    assert!(inlined > 5, "{inlined}");
}

#[test]
fn so_is_one_while_locals_move_to_the_frame() {
    let mut code = vec![Load(1), Store(3)];
    for _ in 0..12 {
        let next = code.len() as u32 + 6;
        code.extend([Load(1), If(next), Load(3), Load(2), Add, Store(3)]);
    }
    code.extend([Load(3), Return]);
    let program = Program { methods: vec![code.into()], tables: Vec::new() };
    let parse = |(parser, toy): &mut (Parser, Toy<'_>)| {
        let parsed = parser.parse(toy, &NoInlining, Request::new(MethodId(0), SIGNATURE));
        Ok(parsed.map_err(|error| error.error)?.function.try_clone()?)
    };
    let new = |work| {
        let mut limits = Limits::default();
        limits.work = work;
        (
            Parser::with_limits(limits),
            Toy { outlined: Vec::with_capacity(100), ..Toy::new(&program) },
        )
    };
    let has_slots = |&work: &u32| parse(&mut new(work)).is_ok_and(|it| !it.slots.is_empty());
    let work = (1..1000).find(has_slots).unwrap();
    sweep(Error::OutOfMemory, || new(work), parse);
}
