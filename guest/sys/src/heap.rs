//! The allocator. Running out of memory ends the run at once: a script cannot catch it and limp on.

use crate::host;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use talc::wasm::{WasmDynamicTalc, new_wasm_dynamic_allocator};

/// What is allocated at build time has a heap of its own, which is never touched again. Reusing its gaps would scatter
/// a run's writes over the image, and each page that is written to costs a new sandbox a fault.
struct Heap {
    image: WasmDynamicTalc,
    live: WasmDynamicTalc,
}

#[global_allocator]
static HEAP: Heap = Heap { image: new_wasm_dynamic_allocator(), live: new_wasm_dynamic_allocator() };

/// Where the image's heap ends, or zero while it is being built.
static IMAGE_END: AtomicUsize = AtomicUsize::new(0);

/// Free memory in the starting image, so that a small run never asks the host to grow it. Every run writes to both of
/// its ends, which at this size share a page table.
const HEADROOM: usize = 3 << 19;

pub fn seal_image() {
    IMAGE_END.store(core::arch::wasm32::memory_size(0) * 65536, Relaxed);
    drop(std::hint::black_box(Vec::<u8>::with_capacity(HEADROOM)));
    wipe_dead_stack();
}

pub fn is_in_image(address: usize) -> bool {
    address < IMAGE_END.load(Relaxed)
}

fn is_building() -> bool {
    IMAGE_END.load(Relaxed) == 0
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

// SAFETY: a block is only ever given back to the heap that it came from, and only one that is being freed is written to.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { if is_building() { &self.image } else { &self.live }.alloc(layout) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe {
            if is_building() {
                // Zeros take no room in the module.
                std::hint::black_box(memory).write_bytes(0, layout.size());
                self.image.dealloc(memory, layout);
            } else if !is_in_image(memory.addr()) {
                self.live.dealloc(memory, layout);
            }
        }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if !is_building() && !is_in_image(memory.addr()) {
                return granted(self.live.realloc(memory, layout, size));
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            moved.copy_from_nonoverlapping(memory, layout.size().min(size));
            self.dealloc(memory, layout);
            moved
        }
    }
}
