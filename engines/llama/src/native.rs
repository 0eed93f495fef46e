//! The few things asked of llama.cpp that its safe wrapper doesn't offer.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};

use hermes_api::{Result, text::excerpt};
use llama_cpp_sys_2 as sys;
use parking_lot::Mutex;

static FIRST_ERROR: Mutex<Option<String>> = Mutex::new(None);

/// Silences llama.cpp, but for what [`take_error`] returns.
pub fn capture_log() {
    unsafe extern "C" fn record(level: sys::ggml_log_level, text: *const c_char, _: *mut c_void) {
        if level == sys::GGML_LOG_LEVEL_ERROR {
            // SAFETY: llama.cpp passes a C string that outlives this call.
            let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
            FIRST_ERROR.lock().get_or_insert_with(|| excerpt(&text, 300));
        }
    }
    // SAFETY: `record` lives for ever and ignores its data pointer.
    unsafe { sys::llama_log_set(Some(record), std::ptr::null_mut()) }
}

/// Why llama.cpp's last call failed. It logs the cause first, and then only that it is giving up.
pub fn take_error() -> String {
    let error = FIRST_ERROR.lock().take();
    error.unwrap_or_else(|| "llama.cpp gave no reason".into())
}

/// The instruction sets that llama.cpp was built to use, in its own words. Call [`require_cpu`] first.
pub fn cpu_features() -> String {
    static BUFFER: Mutex<()> = Mutex::new(());
    let _buffer = BUFFER.lock();
    // SAFETY: the result points into a static buffer, which only the next call changes.
    let features = unsafe { CStr::from_ptr(sys::llama_print_system_info()) }.to_string_lossy();
    features.trim_end_matches([' ', '|']).into()
}

pub fn require_cpu() -> Result<()> {
    hermes_engine_kit::require_cpu!(sys)
}
