//! Translating a module's functions on several threads, with the result that one would give.
//!
//! Each thread has its own translator, and takes functions from one queue. That is in order of
//! index, so that little code waits for its place, except that the largest come first, so that no
//! thread is left alone with one at the end.

use alloc::vec::Vec;
use core::cmp::Reverse;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::Mutex;

use super::Translator;
use super::driver::{Findings, Output, Sink, Stop};
use super::inline::Guide;
use crate::Options;

/// Less code than this is compiled sooner than a thread starts.
const LEAST_BYTES_FOR_A_THREAD: usize = 4096;
/// A function is large if it is more than this part of one thread's work.
const LARGE_PART: usize = 64;

impl Translator<'_> {
    /// Translates the defined functions, unless that is better left to this thread alone.
    #[inline(never)]
    pub(super) fn bodies_in_parallel(
        &mut self,
        options: &Options<'_>,
        output: &mut dyn Output,
    ) -> Option<Result<(), Stop>> {
        let Self { info, code, config, .. } = *self;
        let bytes = code.bytes();
        let threads = config.threads.min(bytes / LEAST_BYTES_FOR_A_THREAD);
        // Threads can share neither a logger, nor a policy, nor the count of transformations.
        let (Options { profile, record, logger: None, policy: None, .. }, None, 2..) =
            (options, config.passes().bisect, threads)
        else {
            return None;
        };
        let (profile, record) = (*profile, *record);
        let large = bytes / threads / LARGE_PART;
        let mut queue: Vec<_> = (info.imported_functions..).zip(&code.bodies).collect();
        queue.sort_by_key(|(_, body)| Reverse(body.as_bytes().len().max(large)));
        let taken = AtomicUsize::new(0);

        // The first function to stop is the one that counts, so those before it must still be read.
        let (first_stop, stops) = (AtomicU32::new(u32::MAX), Mutex::new(Vec::new()));
        let findings = Mutex::new(&mut self.findings);
        let work = |output: &mut dyn Sink| {
            let options = Options { profile, record, ..Options::default() };
            let fresh = || {
                let guide = Guide::new(info, &code.bodies, &options, config.limits);
                (Translator::new(info, code, config, false), guide)
            };
            let (mut translator, mut guide) = fresh();
            while let Some(&(index, _)) = queue.get(taken.fetch_add(1, Relaxed)) {
                if index < first_stop.load(Relaxed)
                    && let Err(stop) = translator.body(index, &mut guide, &options, output)
                {
                    first_stop.fetch_min(index, Relaxed);
                    stops.lock().unwrap().push((index, stop));
                    (translator, guide) = fresh();
                }
            }
            findings.lock().unwrap().merge(translator.findings);
        };
        output.share(threads, &work).then(|| {
            let first = stops.into_inner().unwrap().into_iter().min_by_key(|stop| stop.0);
            first.map_or(Ok(()), |(_, stop)| Err(stop))
        })
    }
}

impl Findings {
    fn merge(&mut self, mut other: Self) {
        self.escapes.iter_mut().zip(other.escapes).for_each(|(all, one)| *all |= one);
        self.inline_tables.append(&mut other.inline_tables);
    }
}
