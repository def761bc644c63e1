//! Where each system keeps its Vulkan library, and what to tell a user who has none.

use std::path::{Path, PathBuf};

/// Homebrew's on Apple silicon; the SDK's, and Homebrew's on Intel; MacPorts'. macOS searches none of them by itself.
const MACOS_FOLDERS: [&str; 3] = ["/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"];

/// The libraries to try, in order. `os` is as in `std::env::consts::OS`, and `sdk` is `VULKAN_SDK`.
pub fn libraries(os: &str, sdk: Option<&Path>) -> Vec<PathBuf> {
    let (names, folders): (&[&str], &[&str]) = match os {
        "windows" => return vec!["vulkan-1.dll".into()],
        // MoltenVK also works with no loader, but then has no layers.
        "macos" => (&["libvulkan.1.dylib", "libvulkan.dylib", "libMoltenVK.dylib"], &MACOS_FOLDERS),
        _ => (&["libvulkan.so.1"], &[]),
    };
    // The empty folder leaves the search to the system.
    let mut all_folders = vec![PathBuf::new()];
    all_folders.extend(sdk.map(|sdk| sdk.join("lib")));
    all_folders.extend(folders.iter().map(PathBuf::from));
    names.iter().flat_map(|name| all_folders.iter().map(move |folder| folder.join(name))).collect()
}

pub fn advice(os: &str) -> &'static str {
    match os {
        "windows" => "install the latest driver from your GPU's maker",
        "macos" => "install MoltenVK 1.3 or later, with `brew install molten-vk` or the Vulkan SDK",
        _ => "install your GPU's Vulkan driver, or a software one (on Debian: libvulkan1 and mesa-vulkan-drivers)",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macos_tries_every_loader_before_moltenvk_by_itself() {
        let all = libraries("macos", Some("/sdk".as_ref()));
        let wanted = [
            "libvulkan.1.dylib",
            "/sdk/lib/libvulkan.1.dylib",
            "/opt/homebrew/lib/libvulkan.1.dylib",
            "/usr/local/lib/libvulkan.dylib",
            "/opt/homebrew/lib/libMoltenVK.dylib",
        ];
        let places = wanted.map(|wanted| all.iter().position(|path| path == Path::new(wanted)).unwrap());
        assert!(places.is_sorted(), "{all:?}");
    }
}
