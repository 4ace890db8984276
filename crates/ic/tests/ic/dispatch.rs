use std::{ptr, thread};

use inlay_ic::{ClassId, DispatchCache, DispatchEntry, DispatchTable, Key};

/// What compiled code loads from the cache at this address.
fn load(cache: usize) -> (u32, usize) {
    // SAFETY: this is the documented layout, and no other thread has the cache.
    unsafe {
        let entry = *((cache + DispatchCache::ENTRY_OFFSET) as *const *const u8);
        let class = entry.add(DispatchEntry::CLASS_OFFSET);
        (*class.cast(), *entry.add(DispatchEntry::TARGET_OFFSET).cast())
    }
}

#[test]
fn a_cache_hits_only_its_entrys_class() {
    let entry = DispatchEntry { class: ClassId(0), target: 0x1234 };
    let cache = DispatchCache::new();
    assert_eq!([ClassId(0), Key::MISSING.class()].map(|class| cache.lookup(class)), [None; 2]);
    cache.fill(&entry);
    assert_eq!([0, 1].map(|class| cache.lookup(ClassId(class))), [Some(0x1234), None]);
    assert_eq!(load(cache.address()), (0, 0x1234));
    cache.clear();
    assert_eq!((cache.entry(), load(cache.address()).0), (None, u32::MAX));
}

#[test]
fn entries_and_caches_stay_put_while_the_table_grows_and_moves() {
    let table = DispatchTable::new();
    let pair = |index: u32| (index % 100, index as usize / 100 * 16);
    let fill = |index| {
        let ((class, target), cache) = (pair(index), table.new_cache().unwrap());
        cache.fill(table.intern(ClassId(class), target).unwrap());
        cache.address()
    };
    let caches: Vec<_> = (0..20_000).map(fill).collect();
    let table = Box::new(table);
    assert!((0..).zip(&caches).all(|(index, &cache)| load(cache) == pair(index)));
    table.clear_caches();
    assert!(caches.iter().all(|&cache| load(cache).0 == u32::MAX));
}

#[test]
fn racing_threads_share_entries_and_never_see_half_of_one() {
    let table = DispatchTable::new();
    let cache = table.new_cache().unwrap();
    let run = || -> Vec<usize> {
        let miss = |class| {
            let entry = table.intern(ClassId(class), class as usize * 8).unwrap();
            cache.fill(entry);
            let seen = cache.entry().unwrap();
            assert_eq!(seen.target, seen.class.0 as usize * 8);
            ptr::from_ref(entry).addr()
        };
        (0..20_000).map(miss).collect()
    };
    let found = thread::scope(|scope| [(); 4].map(|()| scope.spawn(run)).map(|t| t.join()));
    assert!(found.into_iter().all(|addresses| addresses.unwrap() == run()));
}
