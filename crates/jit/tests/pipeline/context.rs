//! Every stage's context, and programs to take through them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use inlay_jit::front::{History, Parser, Request};
use inlay_jit::ic::{MethodId, Profile};
use inlay_jit::inline::DefaultPolicy;
use inlay_jit::{
    Builder, Code, CodeSpace, Compiler, Error, Function, Host, InstallError, Limits, Settings,
    SystemMemory, Target,
};
use inlay_testkit::ration::digest;
use inlay_testkit::toy::{self, Program, SIGNATURE, Toy};
use inlay_testkit::{Dice, seeded_bytes};

use crate::native::checked_settings;
use crate::shapes::{self, Shape, build};

pub const SHAPES: [Shape; 7] = [
    shapes::switch_in_loop,
    shapes::nested_loops,
    shapes::variables,
    shapes::rotation,
    shapes::checks,
    shapes::guards,
    shapes::irreducible,
];

pub enum Source {
    /// With its size.
    Shape(Shape, usize),
    Function(Function),
    Bytecode(Program, Profile),
}

impl Source {
    /// The functions of a random module.
    pub fn functions(module: inlay_jit::ir::Module) -> Vec<Self> {
        module.functions().map(|(_, it)| Self::Function(it.try_clone().unwrap())).collect()
    }

    /// Random programs, each with a profile from which a call or more is inlined.
    pub fn bytecode(statements: u32) -> impl Iterator<Item = Self> {
        let all = (0..).map(move |seed| {
            let shape = toy::Shape { methods: 6, statements };
            let program = toy::generate(&mut Dice::new(&seeded_bytes(seed, 20_000)), shape).program;
            let profile = program.profile([[seed as i64, -3]; 32], true);
            Self::Bytecode(program, profile)
        });
        let mut context = Context::new(Host::default(), false);
        all.filter(move |source| context.run(source).is_ok() && context.inlined > 1)
    }
}

pub struct Context<T: Target> {
    pub builder: Builder,
    pub copier: Builder,
    parser: Parser,
    compiler: Compiler<T>,
    pub settings: Settings,
    space: Option<CodeSpace<SystemMemory>>,
    /// Room for the toy VM's own notes, which could not survive a failed allocation.
    outlined: Vec<u32>,
    /// How many calls the last bytecode had inlined.
    inlined: usize,
}

impl<T: Target> Context<T> {
    pub fn new(target: T, installs: bool) -> Self {
        let space = (installs && T::NAME == Host::NAME).then(|| CodeSpace::new(SystemMemory));
        let (builder, copier, parser, inlined) = Default::default();
        let (compiler, mut settings) = (Compiler::new(target), checked_settings());
        (settings.positions, settings.unwind) = (true, true);
        let outlined = Vec::with_capacity(4096);
        Self { builder, copier, parser, compiler, settings, space, outlined, inlined }
    }

    /// The same, but its builders and its parser refuse what is past `limits`.
    pub fn limited(self, limits: Limits) -> Self {
        let [builder, copier] = [limits; 2].map(Builder::with_limits);
        Self { builder, copier, parser: Parser::with_limits(limits), ..self }
    }

    /// Takes a function all the way, and returns a hash of its code and of any inlining decisions.
    pub fn run(&mut self, source: &Source) -> Result<u64, Error> {
        let (function, decisions) = match source {
            &Source::Shape(shape, size) => {
                (self.copier.optimize(build(&mut self.builder, shape, size)?)?, 0)
            }
            Source::Function(function) => (self.copier.optimize(function)?, 0),
            Source::Bytecode(program, profile) => {
                let (history, mut request) =
                    (History::default(), Request::new(MethodId(0), SIGNATURE));
                (request.profile, request.history) = (Some(profile), Some(&history));
                let mut toy =
                    Toy { outlined: std::mem::take(&mut self.outlined), ..Toy::new(program) };
                let parsed = self.parser.parse(&mut toy, &DefaultPolicy::default(), request);
                self.outlined = toy.outlined;
                self.outlined.clear();
                let parsed = parsed.map_err(|error| error.error)?;
                self.inlined = parsed.log.inlined();
                let all = (parsed.log.decisions(), parsed.table, parsed.assumptions);
                (parsed.function, digest(format_args!("{all:?}"))?)
            }
        };
        let code = self.compiler.compile(function, &self.settings)?;
        if let Some(space) = &mut self.space {
            match space.install(None, code, |_| Some(1 << 20)) {
                Err(InstallError::OutOfMemory) => return Err(Error::OutOfMemory),
                installed => space.free(installed.unwrap()).unwrap(),
            }
        }
        Ok(hash(code) ^ decisions)
    }
}

pub fn hash(code: &Code) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&*code.bytes, &*code.metadata, &*code.data, code.align, code.frame_bytes).hash(&mut hasher);
    code.relocs.iter().for_each(|reloc| (reloc.offset, reloc.symbol.0).hash(&mut hasher));
    code.traps.iter().for_each(|site| (site.offset, site.code, site.pos.0).hash(&mut hasher));
    code.unwind.iter().for_each(|(offset, note)| (offset, discriminant(note)).hash(&mut hasher));
    hasher.finish()
}
