//! Images, sounds and meshes, each decoded once for as long as its files stay the same.

use std::any::{Any, TypeId};
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use super::asset_cache::{Asset, AssetCache};
use super::omissions::Omissions;
use super::{Files, Role, Stamp, extension, gltf, lock, obj, picture, sound_file};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{MapImage, Mesh, Picture, Sound, fingerprint_of_bytes, limits};

pub fn is_mesh(path: &Path) -> bool {
    ["obj", "gltf", "glb"].contains(&extension(path).as_str())
}

pub fn is_video(path: &Path) -> bool {
    ["mp4", "m4v", "mov", "mkv", "webm", "avi", "ogv"].contains(&extension(path).as_str())
}

impl Files {
    /// A file that another program decodes. `open` is given its real path and a fingerprint of its content.
    pub fn opened<T: Any + Send + Sync>(
        &self,
        path: &Path,
        open: impl Fn(&Path, u64, &mut Omissions) -> Result<T, String>,
    ) -> Result<Arc<T>> {
        self.decode_once(path, |files, omissions| {
            let content = fingerprint_of_bytes((), &files.bytes(path, Role::Texture, limits::ASSET_BYTES)?);
            let real = dunce::canonicalize(path).map_err(|why| why.to_string());
            real.and_then(|real| open(&real, content, omissions)).map_err(|cause| Diagnostic::in_file(path, cause))
        })
    }

    pub fn picture(&self, path: &Path) -> Result<Arc<Picture>> {
        self.decode_once(path, |files, omissions| {
            let bytes = files.bytes(path, Role::Texture, limits::ASSET_BYTES)?;
            picture::decode(&bytes, &files.memory_budget, omissions).map_err(|cause| Diagnostic::in_file(path, cause))
        })
    }

    /// The image of a material's map.
    pub fn map_picture(&self, image: &MapImage) -> Result<Arc<Picture>> {
        match image {
            MapImage::File { from, name } => self.picture(&self.locate_exported(from, name)),
            MapImage::Faulty(why) => Err(Diagnostic::error(why)),
            MapImage::Embedded { label, bytes, decoded, .. } => {
                if let Some(known) = decoded.get() {
                    return Ok(known.clone());
                }
                let picture = picture::decode(bytes, &self.memory_budget, &mut Omissions::default());
                let picture = picture.map_err(|cause| Diagnostic::error(format!("{label}: {cause}")))?;
                Ok(decoded.get_or_init(|| Arc::new(picture)).clone())
            }
        }
    }

    pub fn sound(&self, path: &Path) -> Result<Arc<Sound>> {
        self.decode_once(path, |files, omissions| {
            let bytes = files.bytes(path, Role::Texture, limits::ASSET_BYTES)?;
            // The decoders assert on some damaged files.
            let decoded = std::panic::catch_unwind(AssertUnwindSafe(|| sound_file::decode(bytes, omissions)));
            let in_file = |cause: String| Diagnostic::in_file(path, cause);
            let sound = decoded.unwrap_or_else(|_| Err("the file is damaged".into())).map_err(in_file)?;
            files.memory_budget.take(4 * (sound.samples.len() + sound.sides.len()) as u64).map_err(in_file)?;
            Ok(sound)
        })
    }

    pub fn mesh(&self, path: &Path) -> Result<Arc<Mesh>> {
        self.decode_once(path, |files, omissions| {
            let bytes = files.bytes(path, Role::Source, limits::ASSET_BYTES)?;
            let primitives = match extension(path).as_str() {
                "obj" => obj::decode(files, path, &bytes, omissions),
                "gltf" | "glb" => gltf::decode(files, path, &bytes, omissions),
                _ => Err(Diagnostic::error("a mesh file must end in .obj, .gltf or .glb")),
            };
            let named = |error: Diagnostic| match error.place {
                Some(_) => error,
                None => Diagnostic::in_file(path, error.message),
            };
            primitives.and_then(Mesh::new).map_err(named)
        })
    }

    fn decode_once<T: Any + Send + Sync>(
        &self,
        path: &Path,
        decode: impl Fn(&Files, &mut Omissions) -> Result<T>,
    ) -> Result<Arc<T>> {
        let key = (path.to_owned(), TypeId::of::<T>());
        let is_current = |asset: &&Asset| asset.record.iter().all(|(path, seen)| Stamp::of(path) == seen.stamp);
        let of_this_load = lock(&self.decoded).0.get(&key).cloned();
        let asset = match (of_this_load, self.earlier.0.get(&key).filter(is_current)) {
            (Some(asset), _) => asset,
            (_, Some(asset)) if self.memory_budget.take(asset.bytes).is_ok() => asset.clone(),
            _ => {
                // A separate reader records only the files that this asset comes from.
                let mut reader = Files::new(&self.root, &self.include_folders, AssetCache::default());
                reader.memory_budget = self.memory_budget.clone();
                let before = self.memory_budget.taken();
                let mut omissions = Omissions::default();
                let value =
                    decode(&reader, &mut omissions).inspect_err(|_| lock(&self.record).extend(reader.record()))?;
                let mut warnings = reader.warnings();
                warnings.extend(omissions.warning(path));
                Asset {
                    value: Arc::new(value),
                    record: reader.record(),
                    bytes: self.memory_budget.taken() - before,
                    warnings,
                }
            }
        };
        lock(&self.record).extend(asset.record.clone());
        asset.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        lock(&self.decoded).0.insert(key, asset.clone());
        asset.value.downcast().map_err(|_| Diagnostic::in_file(path, "this was decoded as something else"))
    }
}
