//! Finds NVRTC and CUDA's headers, wherever the toolkit, conda or pip has put them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const HOW_TO_GET: &str = "install the CUDA toolkit, or run `pip install nvidia-cuda-nvrtc nvidia-cuda-runtime`; \
    if it is in an unusual place, set PUPIL_NVRTC to its folder";
/// Where the library lies under the root of an installation.
const LIBRARY_FOLDERS: [&str; 6] = ["", "lib64", "lib", "bin", "bin/x64", "bin/x86_64"];
/// The roots of NVIDIA's wheels, newest first.
const WHEELS: [&str; 2] = ["nvidia/cu13", "nvidia/cuda_nvrtc"];

pub struct Installation {
    pub library: PathBuf,
    /// NVRTC opens this by its bare name, so it must be loaded first.
    pub built_ins: Option<PathBuf>,
    pub headers: Vec<PathBuf>,
}

impl Installation {
    pub fn find() -> Result<Self, String> {
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
        if let Some(stated) = variable("PUPIL_NVRTC").map(|path| crate::files::absolute(path.as_ref())) {
            let found = if stated.is_file() { Some(Self::of(stated.clone())) } else { Self::under(&stated) };
            return found
                .ok_or_else(|| format!("NVRTC is not in {}, which PUPIL_NVRTC names; {HOW_TO_GET}", stated.display()));
        }
        let mut roots: Vec<PathBuf> =
            ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(variable).map(Into::into).collect();
        let search_path = variable(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" }).unwrap_or_default();
        roots.extend(std::env::split_paths(&search_path));
        roots.extend(["/usr/local/cuda", "/opt/cuda", "/usr"].map(Into::into));
        roots.push(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into());
        // A relative folder could be a stranger's sketch.
        let first_in =
            |roots: Vec<PathBuf>| roots.iter().filter(|root| root.is_absolute()).find_map(|root| Self::under(root));
        let found = first_in(roots).or_else(|| first_in(wheel_roots()));
        found.ok_or_else(|| {
            format!("a .cu file needs NVIDIA's compiler library, NVRTC, which was not found; {HOW_TO_GET}")
        })
    }

    fn under(root: &Path) -> Option<Self> {
        let starts = ["libnvrtc.so", "nvrtc64_"];
        LIBRARY_FOLDERS.iter().find_map(|folder| newest(&root.join(folder), &starts)).map(Self::of)
    }

    fn of(library: PathBuf) -> Self {
        let folder = library.parent().unwrap_or(&library);
        // CUDA 12's wheels have a root each.
        let places = ["../include", "../../include", "../../cuda_runtime/include", "../targets/x86_64-linux/include"];
        let found =
            places.map(|place| folder.join(place)).into_iter().find(|place| place.join("cuda_fp16.h").is_file());
        let with_libraries = |found: PathBuf| [found.join("cccl"), found.join("../../cuda_cccl/include"), found];
        Self {
            built_ins: newest(folder, &["libnvrtc-builtins.so", "nvrtc-builtins64_"]),
            headers: found.into_iter().flat_map(with_libraries).filter(|folder| folder.is_dir()).collect(),
            library,
        }
    }
}

fn newest(folder: &Path, starts: &[&str]) -> Option<PathBuf> {
    let names = std::fs::read_dir(folder).ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let is_wanted = |name: &String| starts.iter().any(|start| name.starts_with(start)) && !name.contains(".alt.");
    names.filter(is_wanted).max().map(|name| folder.join(name))
}

/// Asks the Python on PATH where its packages are.
fn wheel_roots() -> Vec<PathBuf> {
    let ask = |python: &str| {
        let mut command = Command::new(python);
        let output = command.args(["-c", "import sys; print(*sys.path, sep='\\n')"]).stdin(Stdio::null()).output();
        output.ok().filter(|output| output.status.success())
    };
    let listed = ask("python3").or_else(|| ask("python")).map(|output| output.stdout).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    listed.lines().flat_map(|folder| WHEELS.map(|wheel| Path::new(folder).join(wheel))).collect()
}
