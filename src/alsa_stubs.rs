//! Lets the program start where ALSA is not installed.
//!
//! The `alsa` crate links `libasound`. The program defines each function that is called as a jump through a pointer, so
//! the linker has no use for the library, and it is loaded only if it is there. This is the program's module and not the
//! library's, because a program that calls `pupil::main` may link ALSA for itself.
#![expect(unsafe_code, reason = "stands in for the dynamic linker")]

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Where a stub leads if ALSA, or this function of it, is missing. The library checks for ALSA before it calls any.
extern "C" fn missing() -> ! {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), b"error: this system's ALSA lacks a function\n");
    std::process::abort()
}

macro_rules! stubs {
    ($($name:ident)*) => {
        $(mod $name {
            pub static ADDRESS: super::AtomicPtr<super::c_void> = super::AtomicPtr::new(super::missing as *mut _);

            // SAFETY: a jump leaves the arguments and the return address as they are, whatever the signature.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            extern "C" fn $name() {
                std::arch::naked_asm!("jmp qword ptr [rip + {}]", sym ADDRESS)
            }
        })*

        static STUBS: &[(&str, &AtomicPtr<c_void>)] = &[$((stringify!($name), &$name::ADDRESS)),*];
    };
}

// A function that is not listed makes the linker ask for the library again, which `scripts/test-package` finds.
stubs! {
    snd_config_update snd_config_update_free_global snd_lib_error_set_local snd_midi_event_decode snd_midi_event_free
    snd_midi_event_new snd_midi_event_no_status snd_output_buffer_open snd_output_close snd_output_putc snd_output_puts
    snd_output_vprintf snd_pcm_avail_delay snd_pcm_bytes_to_frames snd_pcm_close snd_pcm_format_physical_width
    snd_pcm_get_params snd_pcm_hw_params snd_pcm_hw_params_any snd_pcm_hw_params_can_resume snd_pcm_hw_params_copy
    snd_pcm_hw_params_current snd_pcm_hw_params_free snd_pcm_hw_params_get_buffer_size_max
    snd_pcm_hw_params_get_channels_max snd_pcm_hw_params_get_channels_min snd_pcm_hw_params_get_period_size
    snd_pcm_hw_params_get_period_size_max snd_pcm_hw_params_get_period_size_min snd_pcm_hw_params_get_rate_max
    snd_pcm_hw_params_get_rate_min snd_pcm_hw_params_malloc snd_pcm_hw_params_set_access
    snd_pcm_hw_params_set_buffer_size_near snd_pcm_hw_params_set_channels snd_pcm_hw_params_set_format
    snd_pcm_hw_params_set_period_size_near snd_pcm_hw_params_set_rate snd_pcm_hw_params_supports_audio_ts_type
    snd_pcm_hw_params_test_channels snd_pcm_hw_params_test_format snd_pcm_hw_params_test_rate snd_pcm_info
    snd_pcm_info_free snd_pcm_info_get_stream snd_pcm_info_malloc snd_pcm_open snd_pcm_pause snd_pcm_poll_descriptors
    snd_pcm_poll_descriptors_count snd_pcm_poll_descriptors_revents snd_pcm_prepare snd_pcm_readi snd_pcm_resume
    snd_pcm_start snd_pcm_state snd_pcm_status snd_pcm_status_get_audio_htstamp snd_pcm_status_get_htstamp
    snd_pcm_status_get_state snd_pcm_status_get_trigger_htstamp snd_pcm_status_set_audio_htstamp_config
    snd_pcm_status_sizeof snd_pcm_sw_params snd_pcm_sw_params_current snd_pcm_sw_params_free snd_pcm_sw_params_malloc
    snd_pcm_sw_params_set_avail_min snd_pcm_sw_params_set_start_threshold snd_pcm_sw_params_set_tstamp_mode
    snd_pcm_sw_params_set_tstamp_type snd_pcm_writei snd_seq_alloc_named_queue snd_seq_client_id
    snd_seq_client_info_free snd_seq_client_info_get_client snd_seq_client_info_get_name snd_seq_client_info_malloc
    snd_seq_client_info_set_client snd_seq_close snd_seq_control_queue snd_seq_create_port snd_seq_delete_port
    snd_seq_drain_output snd_seq_event_input snd_seq_event_input_pending snd_seq_free_queue snd_seq_get_any_client_info
    snd_seq_get_any_port_info snd_seq_open snd_seq_poll_descriptors snd_seq_poll_descriptors_count
    snd_seq_port_info_free snd_seq_port_info_get_capability snd_seq_port_info_get_client snd_seq_port_info_get_name
    snd_seq_port_info_get_port snd_seq_port_info_get_type snd_seq_port_info_malloc snd_seq_port_info_set_capability
    snd_seq_port_info_set_client snd_seq_port_info_set_midi_channels snd_seq_port_info_set_name
    snd_seq_port_info_set_port snd_seq_port_info_set_timestamp_queue snd_seq_port_info_set_timestamp_real
    snd_seq_port_info_set_timestamping snd_seq_port_info_set_type snd_seq_port_info_sizeof snd_seq_port_subscribe_free
    snd_seq_port_subscribe_get_dest snd_seq_port_subscribe_get_sender snd_seq_port_subscribe_malloc
    snd_seq_port_subscribe_set_dest snd_seq_port_subscribe_set_sender snd_seq_port_subscribe_sizeof
    snd_seq_query_next_client snd_seq_query_next_port snd_seq_queue_tempo_free snd_seq_queue_tempo_malloc
    snd_seq_queue_tempo_set_ppq snd_seq_queue_tempo_set_tempo snd_seq_queue_tempo_sizeof snd_seq_set_client_name
    snd_seq_set_queue_tempo snd_seq_subscribe_port snd_seq_unsubscribe_port
}

/// Points the stubs at the system's ALSA, if there is one.
pub fn bind() {
    // Global, as if it were linked, since ALSA's plugins may count on that.
    let flags = libloading::os::unix::RTLD_LAZY | libloading::os::unix::RTLD_GLOBAL;
    // SAFETY: the system's ALSA is trusted to initialise safely.
    let Ok(library) = (unsafe { libloading::os::unix::Library::open(Some("libasound.so.2"), flags) }) else { return };
    for (name, address) in STUBS {
        // SAFETY: only the address is taken, and the library is never unloaded.
        if let Ok(function) = unsafe { library.get::<*mut c_void>(name.as_bytes()) } {
            address.store(*function, Ordering::Relaxed);
        }
    }
    std::mem::forget(library);
}
