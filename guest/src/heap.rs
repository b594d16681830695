//! The allocator. Running out of memory ends the run at once: a script cannot catch it and limp on.

use crate::host;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use talc::wasm::{WasmDynamicTalc, new_wasm_dynamic_allocator};

struct Heap(WasmDynamicTalc);

#[global_allocator]
static HEAP: Heap = Heap(new_wasm_dynamic_allocator());

/// While the image is being built, freed memory is wiped: zeros take no room in the module.
static BUILDING: AtomicBool = AtomicBool::new(true);

/// Free memory in the starting image, so that a small run never asks the host to grow it.
const HEADROOM: usize = 2 << 20;

pub fn seal_image() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(HEADROOM)));
    BUILDING.store(false, Relaxed);
    wipe_dead_stack();
}

#[inline(never)]
fn wipe_dead_stack() {
    std::hint::black_box([0u8; 512 * 1024]);
}

fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        host::stop("memory", "");
    }
    memory
}

// SAFETY: every call is passed on to talc unchanged, and only memory that is being freed is written to.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { self.0.alloc(layout) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe {
            if BUILDING.load(Relaxed) {
                std::hint::black_box(memory).write_bytes(0, layout.size());
            }
            self.0.dealloc(memory, layout);
        }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { self.0.realloc(memory, layout, size) })
    }
}
