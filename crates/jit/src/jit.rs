//! The life of a bytecode VM's code: compiled, installed, and thrown away when it has guessed wrong.

use crate::base::Vec;
use crate::debug::{Named, Sources};
use crate::front::{Bytecode, History, Request};
use crate::inline::{Assumption, Policy};
use crate::{
    CallConv, Code, CodeCache, CodeId, CodeInfo, CodeMemory, Deopt, Entry, Error, Exit, Finished,
    Function, Host, InstallError, JitError, Origin, Output, OwnedOutput, Pipeline, Signature,
    Symbol, Thrown, VmContext,
};

/// All that a bytecode VM needs to compile and install methods, and to learn from their failures.
///
/// Its stubs and methods get the same settings, and each method is installed with its own assumptions
/// and inlining table. `examples/register_vm.rs` is a whole VM around one.
///
/// ```
/// # #[cfg(all(feature = "std", target_os = "linux"))] {
/// use inlay_jit::{Type::I64, *};
///
/// struct Vm {
///     thread: Thread,
///     args: [u64; 2],
/// }
///
/// impl VmContext for Vm {
///     fn thread(&mut self) -> &mut Thread {
///         &mut self.thread
///     }
/// }
///
/// const INTERPRET: Symbol = Symbol(0);
/// const METHOD: Signature<'_> = Signature::fast(&[I64, I64], &[I64]);
///
/// let mut settings = Settings::default();
/// settings.pinned = 1;
/// let mut jit = Jit::new(Pipeline::new(detect_host(), settings), SystemMemory)?;
/// jit.install_helper(INTERPRET, |vm: &mut Vm, exit: &mut Exit| {
///     exit.set_result(0, vm.args[0] - vm.args[1]);
///     Ok(())
/// })?;
/// let entry = jit.install_entry(METHOD)?;
/// let adapter = jit.install_adapter(METHOD, INTERPRET, std::mem::offset_of!(Vm, args))?;
///
/// let (mut vm, mut result) = (Vm { thread: jit.cache.thread()?, args: [0; 2] }, [0]);
/// // SAFETY: the adapter has the entry's signature, and `args` has room for its arguments.
/// unsafe { entry.call(&mut vm, adapter, &[50, 8], &mut result)? };
/// assert_eq!(result, [42]);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[non_exhaustive]
pub struct Jit<M: CodeMemory> {
    /// The code. Go to it to register a thread, to set a debugger and to reclaim.
    pub cache: CodeCache<M>,
    /// The speculation that has failed, and that later code leaves out.
    pub history: History,
    /// What compiles the methods and the stubs.
    pub pipeline: Pipeline<Host>,
    /// The symbols from [`Self::install_helper`].
    helpers: Vec<Symbol>,
}

impl<M: CodeMemory> Jit<M> {
    /// A JIT with no code. The pipeline's settings must pin a register for the [`VmContext`]. Its
    /// code speculates if they name a [`deopt_stub`](crate::Settings::deopt_stub).
    pub fn new(pipeline: Pipeline<Host>, memory: M) -> Result<Self, JitError> {
        let cache = CodeCache::new(memory)?;
        Ok(Self { cache, history: History::default(), pipeline, helpers: Vec::new() })
    }

    /// As [`CodeCache::install_helper`].
    pub fn install_helper<V: VmContext, F>(
        &mut self,
        symbol: Symbol,
        helper: F,
    ) -> Result<usize, JitError>
    where
        F: Fn(&mut V, &mut Exit) -> Result<(), Thrown> + Copy + Send + 'static,
    {
        let (compiler, settings) = self.pipeline.back_end()?;
        self.helpers.reserve(1)?;
        let address = self.cache.install_helper(compiler, settings, symbol, helper)?;
        self.helpers.push(symbol)?;
        Ok(address)
    }

    /// As [`CodeCache::install_deopt_helper`].
    pub fn install_deopt_helper<V: VmContext, F>(&mut self, helper: F) -> Result<usize, JitError>
    where
        F: Fn(&mut V, Deopt<'_>) -> Result<Finished, Thrown> + Copy + Send + 'static,
    {
        let (compiler, settings) = self.pipeline.back_end()?;
        Ok(self.cache.install_deopt_helper(compiler, settings, helper)?)
    }

    /// As [`CodeCache::install_entry`].
    pub fn install_entry(&mut self, signature: Signature<'_>) -> Result<Entry, JitError> {
        let (compiler, settings) = self.pipeline.back_end()?;
        Ok(self.cache.install_entry(compiler, settings, signature)?)
    }

    /// As [`CodeCache::install_adapter`].
    pub fn install_adapter(
        &mut self,
        signature: Signature<'_>,
        helper: Symbol,
        args_offset: usize,
    ) -> Result<usize, JitError> {
        let (compiler, settings) = self.pipeline.back_end()?;
        Ok(self.cache.install_adapter(compiler, settings, signature, helper, args_offset)?)
    }

    /// Compiles a method and installs it. The request's history is this JIT's, unless it has another.
    /// So the request borrows the JIT, and a second attempt needs a new one.
    ///
    /// Nothing can be invalidated meanwhile, so the assumptions that `vm` makes are not asked about
    /// again. The code may refer to helpers, and to symbols [defined](CodeCache::define) in the cache.
    /// A call of a helper must have a [`Signature::runtime`], and code that can deoptimise a
    /// [`Signature::fast`].
    pub fn compile<'a>(
        &'a mut self,
        vm: &mut dyn Bytecode,
        policy: &dyn Policy,
        request: Request<'a>,
    ) -> Result<(CodeId, Output<'a>), JitError> {
        self.compile_from(&Named("inlay_code"), vm, policy, request)
    }

    /// As [`Self::compile`], with names and lines for the [debugger](CodeCache::set_debugger).
    pub fn compile_from<'a>(
        &'a mut self,
        sources: &dyn Sources,
        vm: &mut dyn Bytecode,
        policy: &dyn Policy,
        mut request: Request<'a>,
    ) -> Result<(CodeId, Output<'a>), JitError> {
        let stub = self.pipeline.deopt_stub();
        request.history = request.history.or(stub.map(|_| &self.history));
        let output @ Output { origin, parsed, code } =
            self.pipeline.compile(vm, policy, request)?;
        check_calls(parsed.function, &self.helpers)?;
        check_frame(code)?;
        let (inlined, assumptions) = (Some(parsed.table), parsed.assumptions);
        let info = CodeInfo { symbol: None, tag: origin.tag(), inlined, assumptions };
        let installed = self.cache.install_from(sources, code, info, |_| None, |_| true);
        Ok((installed.map_err(|error| explain(error, stub))?, output))
    }

    /// Installs what another [`Pipeline`], with the same target and settings, has compiled. It fails
    /// with [`InstallError::Broken`](crate::InstallError::Broken) unless `holds` confirms each
    /// assumption.
    pub fn install(
        &mut self,
        sources: &dyn Sources,
        output: &OwnedOutput,
        holds: impl FnMut(Assumption) -> bool,
    ) -> Result<CodeId, JitError> {
        check_frame(&output.code)?;
        let (inlined, assumptions) = (Some(&output.table), &*output.assumptions);
        let info = CodeInfo { symbol: None, tag: output.origin.tag(), inlined, assumptions };
        let installed = self.cache.install_from(sources, &output.code, info, |_| None, holds);
        installed.map_err(|error| explain(error, self.pipeline.deopt_stub()))
    }

    /// [Invalidates](CodeCache::invalidate) the code that is deoptimising, and records the failure so
    /// that the next version does not repeat it. Code that is already invalid is left alone.
    pub fn discard(
        &mut self,
        deopt: &Deopt<'_>,
        died: impl FnOnce(CodeId),
    ) -> Result<(), JitError> {
        Ok(self.cache.invalidate(deopt.code(), |code| {
            self.history.record(Origin::of(code).method, deopt.location(), deopt.reason());
            died(code);
        })?)
    }

    /// As [`CodeCache::invalidate_assumption`], and counts a failure for each function's method.
    pub fn invalidate_assumption(
        &mut self,
        assumption: Assumption,
        mut died: impl FnMut(CodeId),
    ) -> Result<(), JitError> {
        Ok(self.cache.invalidate_assumption(assumption, |code| {
            self.history.record_invalidation(Origin::of(code).method);
            died(code);
        })?)
    }
}

/// A helper's stub would find its arguments in the wrong registers, and no site to walk from.
fn check_calls(function: &Function, helpers: &[Symbol]) -> Result<(), Error> {
    let mut ordinary = function.calls.iter().filter(|call| call.conv != CallConv::Runtime);
    if ordinary.any(|call| call.callee.is_some_and(|symbol| helpers.contains(&symbol))) {
        let cause = "a helper must be called with `Signature::runtime`";
        return Err(Error::Invalid { operation: "call", cause });
    }
    Ok(())
}

/// The runtime cannot walk through a `c` frame, so its first deoptimisation would abort.
fn check_frame(code: &Code) -> Result<(), InstallError> {
    let metadata = code.metadata();
    if metadata.patches().next().is_some() && metadata.frame().conv == CallConv::C {
        return Err(InstallError::Malformed("it can deoptimise, so it needs `Signature::fast`"));
    }
    Ok(())
}

fn explain(error: InstallError, deopt_stub: Option<Symbol>) -> JitError {
    match error {
        InstallError::Unresolved(symbol) if Some(symbol) == deopt_stub => {
            InstallError::Malformed("it can deoptimise, so call `install_deopt_helper` first")
                .into()
        }
        _ => error.into(),
    }
}
