//! What is kept on disk about one device and driver. It only saves time, so every failure here is ignored.

use std::path::PathBuf;

use ash::vk;

use crate::files::{cache_folder, output, read_limited};
use crate::plan::fingerprint;

/// A pipeline cache only grows. Past this size it starts again, so that reading it never slows the start.
const LARGEST_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// The user's cache for the device that `identity` stands for.
    pub(super) fn of(identity: u64) -> Self {
        Self { folder: cache_folder().map(|root| root.join(format!("{identity:016x}"))) }
    }

    #[cfg(test)]
    pub fn at(folder: &std::path::Path) -> Self {
        Self { folder: Some(folder.into()) }
    }

    /// Gives only what `write` wrote, whole: drivers trust a pipeline cache, and some crash on a damaged one.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let path = Some(self.folder.as_ref()?.join(name)).filter(|path| path.is_file())?;
        let file = read_limited(&path, LARGEST_BYTES as u64).ok()?;
        let (checksum, content) = file.split_first_chunk()?;
        (u64::from_le_bytes(*checksum) == fingerprint(content)).then(|| content.to_vec())
    }

    pub fn write(&self, name: &str, content: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let path = folder.join(name);
        let file = [&fingerprint(content).to_le_bytes(), content].concat();
        // Writing to a pipe of that name would wait for ever.
        if !path.is_file() || file.len() > LARGEST_BYTES {
            self.remove(name);
        }
        if file.len() <= LARGEST_BYTES && std::fs::create_dir_all(folder).is_ok() && (path.is_file() || !path.exists())
        {
            let _ = output::write_file(&path, &file);
        }
    }

    pub fn remove(&self, name: &str) {
        let _ = self.folder.as_ref().map(|folder| std::fs::remove_file(folder.join(name)));
    }
}

/// The driver's compiled pipelines, from one run to the next.
pub(super) struct PipelineCache {
    /// Null, which is allowed wherever it is used, if the driver would make none.
    pub raw: vk::PipelineCache,
    on_disk: Option<u64>,
}

impl PipelineCache {
    const FILE: &str = "pipelines";

    pub fn load(device: &ash::Device, cache: &Cache) -> Self {
        let data = cache.read(Self::FILE);
        let create = |data: &[u8]| {
            // SAFETY: the data is empty, or is unchanged since this driver gave it.
            unsafe { device.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default().initial_data(data), None) }
        };
        let raw = create(data.as_deref().unwrap_or_default()).or_else(|_| create(&[])).unwrap_or_default();
        Self { raw, on_disk: data.map(fingerprint) }
    }

    /// Saves it if it has changed, and destroys it.
    ///
    /// # Safety
    /// `device` made it, and nothing uses it again.
    pub unsafe fn close(&self, device: &ash::Device, cache: &Cache) {
        if self.raw == vk::PipelineCache::null() {
            return;
        }
        // SAFETY: as the caller promises.
        let data = unsafe {
            let data = device.get_pipeline_cache_data(self.raw);
            device.destroy_pipeline_cache(self.raw, None);
            data
        };
        if let Some(data) = data.ok().filter(|data| Some(fingerprint(data)) != self.on_disk) {
            cache.write(Self::FILE, &data);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_written_is_read_and_nothing_grows_for_ever() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::at(&root.path().join("new"));
        let path = root.path().join("new/entry");
        cache.write("entry", b"some bytes");
        assert_eq!(cache.read("entry").unwrap(), b"some bytes");
        let whole = std::fs::read(&path).unwrap();
        for damaged in [&whole[..3], &whole[..whole.len() - 1], &[&whole[..12], b"x", &whole[13..]].concat()] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(cache.read("entry"), None);
        }
        cache.write("entry", &vec![0; LARGEST_BYTES]);
        assert!(!path.exists());
    }
}
