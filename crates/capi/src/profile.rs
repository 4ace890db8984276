//! Counters, inline caches, profiles and dispatch caches.

use core::ffi::c_void;

use inlay_jit::base::Vec;
use inlay_jit::ic::{
    ClassId, Counters, DispatchCache, DispatchTable, Key, MethodId, Profile, Site, SiteId,
    SiteKind, State,
};

use crate::error::{Failure, deliver, inlay_error, inlay_status, invalid, report};
use crate::ffi::{fill, inlay_write, list};
use crate::heap::{create, destroy, place};

/// Counts taken and not taken.
pub const INLAY_SITE_BRANCH: u8 = 0;
/// Counts each case and the default.
pub const INLAY_SITE_SWITCH: u8 = 1;
/// Counts a call with a fixed target.
pub const INLAY_SITE_CALL: u8 = 2;
/// Caches the classes of receivers.
pub const INLAY_SITE_VIRTUAL: u8 = 3;
/// Caches the methods that are called.
pub const INLAY_SITE_INDIRECT: u8 = 4;
/// Caches the classes that are tested.
pub const INLAY_SITE_TYPE_TEST: u8 = 5;

/// A place in a method's bytecode that is to be counted.
#[repr(C)]
pub struct inlay_site {
    pub pos: u32,
    /// An `INLAY_SITE_`.
    pub kind: u8,
    /// For a switch, the number of cases beside the default.
    pub cases: u32,
}

impl inlay_site {
    fn decode(&self) -> Result<Site, Failure> {
        let kind = match self.kind {
            INLAY_SITE_BRANCH => SiteKind::Branch,
            INLAY_SITE_SWITCH => return Ok(Site::switch(self.pos, self.cases)),
            INLAY_SITE_CALL => SiteKind::Call,
            INLAY_SITE_VIRTUAL => SiteKind::Virtual,
            INLAY_SITE_INDIRECT => SiteKind::Indirect,
            INLAY_SITE_TYPE_TEST => SiteKind::TypeTest,
            _ => return Err(invalid("counters", "the number names no kind of site").into()),
        };
        Ok(Site::new(self.pos, kind))
    }
}

/// Makes a method's counters. `fingerprint` is any hash of its bytecode. A site's number is its
/// index in `sites`. Recording never waits or allocates, is safe from several threads, and does
/// nothing for a site of another kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_counters_new(
    method: u32,
    fingerprint: u64,
    sites: *const inlay_site,
    count: usize,
    out: *mut *mut Counters,
    error: *mut inlay_error,
) -> inlay_status {
    let new = |sites: &[inlay_site]| -> Result<_, Failure> {
        let mut decoded = Vec::new();
        for site in sites {
            decoded.push(site.decode()?)?;
        }
        Ok(Counters::new(MethodId(method), fingerprint, &decoded)?)
    };
    // SAFETY: the API's contract.
    unsafe { create(out, error, new(list(sites, count))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_counters_free(counters: *mut Counters) {
    // SAFETY: the API's contract.
    unsafe { destroy(counters) }
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_record_entry(counters: &Counters) {
    counters.record_entry();
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_record_branch(counters: &Counters, site: u32, taken: bool) {
    counters.record_branch(SiteId(site), taken);
}

/// Any number past the last case means the default.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_record_switch(counters: &Counters, site: u32, index: u32) {
    counters.record_switch(SiteId(site), index);
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_record_call(counters: &Counters, site: u32) {
    counters.record_call(SiteId(site));
}

/// Counts a class or a method in a site's inline cache. One that has no number is `INLAY_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_record_key(counters: &Counters, site: u32, key: u32) {
    counters.record_key(SiteId(site), Key(key));
}

/// What a method that is called from `site` should record into: the site's own copy of its `shared`
/// counters, which the caller's own. Past the limits on copies, or without memory, it is `shared`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_counters_split<'a>(
    caller: &'a Counters,
    site: u32,
    shared: &'a Counters,
) -> &'a Counters {
    caller.split(SiteId(site), shared).unwrap_or(shared)
}

/// How varied the keys of an inline cache have been.
#[repr(u32)]
pub enum inlay_cache_state {
    /// It has seen none, or the site has no cache.
    INLAY_UNINITIALIZED,
    INLAY_MONOMORPHIC,
    INLAY_POLYMORPHIC,
    INLAY_MEGAMORPHIC,
    /// It has seen `INLAY_NONE`.
    INLAY_MISSING_TYPES,
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_counters_state(counters: &Counters, site: u32) -> inlay_cache_state {
    match counters.cache(SiteId(site)).map(|cache| cache.state()) {
        None | Some(State::Uninitialized) => inlay_cache_state::INLAY_UNINITIALIZED,
        Some(State::Monomorphic) => inlay_cache_state::INLAY_MONOMORPHIC,
        Some(State::Polymorphic) => inlay_cache_state::INLAY_POLYMORPHIC,
        Some(State::Megamorphic) => inlay_cache_state::INLAY_MEGAMORPHIC,
        Some(State::MissingTypes) => inlay_cache_state::INLAY_MISSING_TYPES,
    }
}

/// A class or method, and how often a site saw it.
#[repr(C)]
pub struct inlay_receiver {
    pub key: u32,
    pub count: u64,
}

/// Stores up to `room` keys of an inline cache, by falling count, and returns how many it has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_counters_receivers(
    counters: &Counters,
    site: u32,
    out: *mut inlay_receiver,
    room: usize,
) -> usize {
    let receivers = counters.cache(SiteId(site)).into_iter().flat_map(|cache| cache.receivers());
    // SAFETY: the API's contract.
    unsafe {
        fill(out, room, receivers.map(|it| inlay_receiver { key: it.key.0, count: it.count }))
    }
}

/// Takes a snapshot of the shared counters of some methods.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_profile_new(
    counters: *const *mut Counters,
    count: usize,
    out: *mut *mut Profile,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe {
        create(out, error, Profile::from_counters(list(counters, count).iter().map(|&it| &*it)))
    }
}

/// Makes the sum of two profiles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_profile_merge(
    one: &Profile,
    other: &Profile,
    out: *mut *mut Profile,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { create(out, error, one.merge(other)) }
}

/// Reads the file form.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_profile_read(
    bytes: *const c_void,
    len: usize,
    out: *mut *mut Profile,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { create(out, error, Profile::from_bytes(list(bytes.cast(), len))) }
}

/// Writes the file form.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_profile_write(
    profile: &Profile,
    write: inlay_write,
    context: *mut c_void,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe {
        report(profile.to_bytes().map(|it| write(context, it.as_ptr().cast(), it.len())), error)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_profile_free(profile: *mut Profile) {
    // SAFETY: the API's contract.
    unsafe { destroy(profile) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_dispatch_table_new(out: *mut *mut DispatchTable) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { place(out, DispatchTable::new()) }
}

/// Frees a table, with its caches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_dispatch_table_free(table: *mut DispatchTable) {
    // SAFETY: the API's contract.
    unsafe { destroy(table) }
}

/// Empties every cache of a table, as is needed before a target's code is freed.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_dispatch_table_clear(table: &DispatchTable) {
    table.clear_caches();
}

/// Makes an empty cache for one call site. It is the table's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_dispatch_cache_new<'a>(
    table: &'a DispatchTable,
    out: *mut *const DispatchCache<'a>,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { deliver(table.new_cache().map(core::ptr::from_ref), out, core::ptr::null_mut()) }
}

/// Publishes a class and its target together, in a cache of `table`. If that fails, the cache stays
/// as it is, and a miss handler can still call the target.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_dispatch_cache_fill<'a>(
    table: &'a DispatchTable,
    cache: &DispatchCache<'a>,
    class_id: u32,
    target: usize,
) -> inlay_status {
    let filled = table.intern(ClassId(class_id), target).map(|entry| cache.fill(entry));
    // SAFETY: there is no error to write.
    unsafe { report(filled, core::ptr::null_mut()) }
}

/// Whether a cache holds the class. If so, this stores its target.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_dispatch_cache_lookup(
    cache: &DispatchCache<'_>,
    class_id: u32,
    target: &mut usize,
) -> bool {
    cache.lookup(ClassId(class_id)).map(|found| *target = found).is_some()
}
