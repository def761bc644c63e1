//! Reads the kernels of a cubin, which is an ELF file with a section of attributes for each.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use super::entry::{Entry, PARAMETER_BYTES, Parameter};

/// `e_machine` for CUDA, as it lies in the file.
const MACHINE: [u8; 2] = [190, 0];
/// The bit of `st_other` that tells a kernel from a device function.
const IS_ENTRY: u8 = 0x10;

/// An attribute of this format has a length and then data. Any other has two bytes of data in place of the length.
const SIZED: u8 = 4;
const MAX_THREADS: u8 = 0x05;
const REQUIRED_BLOCK: u8 = 0x10;
const PARAMETER: u8 = 0x17;
/// For a kernel whose parameters take more than 4 KiB.
const LARGE_PARAMETER: u8 = 0x45;

pub fn entries(image: &[u8]) -> Result<Vec<Entry>, String> {
    if !image.starts_with(b"\x7fELF") || image.get(18..20) != Some(&MACHINE) {
        return Err("this is neither a cubin nor a fatbin; `nvcc -cubin` and `nvcc -fatbin` make those".into());
    }
    let damaged = |why: &dyn std::fmt::Display| format!("the cubin is damaged or cut short: {why}");
    let file = ElfFile64::<LittleEndian>::parse(image).map_err(|why| damaged(&why))?;
    // The driver is not told the image's length, so nothing in it may point past the end.
    file.sections().try_for_each(|section| section.data().map(drop)).map_err(|why| damaged(&why))?;
    let mut entries = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.elf_symbol().st_other.0 & IS_ENTRY != 0) {
        let name = symbol.name().map_err(|why| damaged(&why))?;
        let Some(section) = file.section_by_name(&format!(".nv.info.{name}")) else { continue };
        let entry = section.data().ok().and_then(|attributes| entry(name, attributes));
        entries.push(entry.ok_or_else(|| damaged(&format!("the parameters of `{name}` cannot be read")))?);
    }
    Ok(entries)
}

fn entry(symbol: &str, mut attributes: &[u8]) -> Option<Entry> {
    let mut entry = Entry { symbol: symbol.into(), ..Entry::default() };
    while let Some(&[format, kind, low, high]) = attributes.split_off(..4) {
        let length = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        let data = attributes.split_off(..usize::from(length))?;
        let Ok(words) = bytemuck::try_pod_read_unaligned::<[u32; 3]>(data) else { continue };
        let words = words.map(u32::from_le);
        let parameter =
            |bytes: u32| Parameter { offset: (words[1] >> 16) as usize, bytes: bytes as usize, is_float: None };
        match kind {
            MAX_THREADS => entry.most_threads = Some(words.into_iter().map(u64::from).fold(1, u64::saturating_mul)),
            REQUIRED_BLOCK => entry.required_block = Some(words),
            PARAMETER => entry.parameters.push(parameter(words[2] >> 18)),
            LARGE_PARAMETER => entry.parameters.push(parameter(words[2] & 0xffff)),
            _ => {}
        }
    }
    entry.parameters.sort_by_key(|parameter| parameter.offset);
    (entry.parameter_bytes() <= PARAMETER_BYTES).then_some(entry)
}
