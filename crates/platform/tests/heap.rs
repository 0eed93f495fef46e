//! In a process of its own, since it weighs the process.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{hint::black_box, thread};

use hermes_platform::{heap, machine};

const MIB: usize = 1 << 20;

#[test]
fn what_any_thread_has_freed_goes_back_to_the_system() {
    heap::keep_lean();
    let held = || machine::resident_bytes().unwrap() as usize / MIB;
    let blocks = |count: usize| black_box((0..count).map(|_| vec![1u8; MIB / 16]).collect::<Vec<_>>());
    let before = held();
    let work = move || {
        // Freeing a large block is what would teach glibc to keep a heap's end.
        drop(black_box(vec![1u8; 20 * MIB]));
        let mut between = blocks(16 * 30);
        let at_the_end = blocks(16 * 20);
        assert!(held() >= before + 48);
        drop(at_the_end);
        between.pop()
    };
    let _still_in_use = thread::spawn(work).join().unwrap();
    heap::trim();
    assert!(held() < before + 5, "{before} MiB, then {}", held());
}
