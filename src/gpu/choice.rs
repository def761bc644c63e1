//! Which device to use.

use std::sync::Arc;

use winit::raw_window_handle::RawDisplayHandle;

use super::presentation::can_present;
use super::{DeviceInfo, Instance};
use crate::diagnostic::{Diagnostic, Result, bail, listed};

/// `wanted` is an index or part of a name, as `--device` takes it.
pub fn choose_device(instance: &Arc<Instance>, wanted: Option<&str>) -> Result<DeviceInfo> {
    Ok(candidates(instance, wanted)?.remove(0).1)
}

/// The same for a window on `display`. A warning says so if a faster device had to be passed over.
pub fn choose_device_for(
    instance: &Arc<Instance>,
    wanted: Option<&str>,
    display: RawDisplayHandle,
) -> Result<(DeviceInfo, Option<Diagnostic>)> {
    let mut candidates = candidates(instance, wanted)?;
    // If none says yes, the best one tries, and its swapchain has the last word.
    let chosen = candidates.iter().position(|(_, device)| can_present(device, display)).unwrap_or(0);
    let (best_index, best) = &candidates[0];
    let warning = (chosen > 0).then(|| {
        Diagnostic::warning(format!(
            "{} cannot show a window on this display, so {} is used; `--device {best_index} --headless` takes the first",
            best.name, candidates[chosen].1.name
        ))
    });
    Ok((candidates.remove(chosen).1, warning))
}

/// The usable devices that match, best first, each with its index. There is at least one.
fn candidates(instance: &Arc<Instance>, wanted: Option<&str>) -> Result<Vec<(usize, DeviceInfo)>> {
    let devices = instance.devices()?;
    let names = listed(devices.iter().enumerate().map(|(index, device)| format!("{index}: {}", device.name)));
    let matches = |(index, device): &(usize, DeviceInfo)| match wanted.map(|text| (text, text.parse::<usize>())) {
        Some((_, Ok(number))) if number < 10 => number == *index,
        Some((part, _)) => device.name.to_lowercase().contains(&part.to_lowercase()),
        None => true,
    };
    let mut matching: Vec<_> = devices.into_iter().enumerate().filter(matches).collect();
    matching.sort_by_key(|(_, device)| (device.lacks.is_some(), device.rank));
    let Some((_, best)) = matching.first() else {
        bail!("no device matches `{}`; there are {names}", wanted.unwrap_or_default())
    };
    if let Some(what) = best.lacks {
        bail!("{} cannot be used: it lacks {what}", best.name);
    }
    matching.retain(|(_, device)| device.lacks.is_none());
    Ok(matching)
}
