//! Turns an abrupt end into a Java exception, or into an error for the user.

use crate::error::{Abrupt, Error, Result};
use crate::heap::HEAP_SPACE;
use crate::memory::Ref;
use crate::vm::Vm;

impl Vm {
    pub fn throw(&self, exception: Ref) -> Box<Abrupt> {
        self.context().exception.set(exception);
        Box::new(Abrupt::Thrown)
    }

    /// The exception that ended something, unless no handler may run.
    #[cold]
    pub fn catch(&self, abrupt: Box<Abrupt>) -> Result<Ref> {
        match *abrupt {
            Abrupt::Thrown => Ok(self.context().exception.take()),
            Abrupt::Raise { class, message } => self.make_exception(class, message.as_deref()),
            Abrupt::Unsupported(feature) => {
                let callers = self.trace(16).into_iter().map(|(it, _)| format!("\n\tat {it}"));
                let message = format!("unsupported: {feature}{}", callers.collect::<String>());
                Err(Box::new(Abrupt::Stop(Error::Stopped(message))))
            }
            Abrupt::Stop(_) | Abrupt::Exit(_) => Err(abrupt),
        }
    }

    fn make_exception(&self, class: &'static str, message: Option<&str>) -> Result<Ref> {
        let spare = self.out_of_memory.get();
        if message == Some(HEAP_SPACE) && spare != 0 {
            return Ok(self.root(spare));
        }
        // Before the VM has started, or deep in making another, failing would only repeat.
        let nesting = self.raising.replace(self.raising.get() + 1);
        let made = (nesting < 4 && self.thread.get() != 0).then(|| {
            let made = self.with_reserve(|| match message {
                Some(text) => self.construct(class, "(Ljava/lang/String;)V", &[self.string(text)?]),
                None => self.construct(class, "()V", &[]),
            });
            made.or_else(|abrupt| self.catch(abrupt))
        });
        self.raising.set(nesting);
        made.unwrap_or_else(|| {
            let abrupt = Abrupt::Raise { class, message: message.map(String::from) };
            Err(Box::new(Abrupt::Stop(self.describe(abrupt))))
        })
    }

    /// Says what went wrong, without running any Java code.
    pub fn describe(&self, abrupt: Abrupt) -> Error {
        let (class, message) = match abrupt {
            Abrupt::Thrown => {
                let exception = self.context().exception.take();
                let message = self.text(Ref(self.get(exception, "detailMessage")));
                (self.class_of(exception).name, message.ok())
            }
            Abrupt::Raise { class, message } => (class, message),
            Abrupt::Unsupported(feature) => ("unsupported", Some(feature)),
            Abrupt::Exit(status) => ("exit", Some(status.to_string())),
            Abrupt::Stop(error) => return error,
        };
        let message = message.map_or(String::new(), |message| format!(": {message}"));
        Error::Stopped(class.replace('/', ".") + &message)
    }
}
