//! The weights and the optimizer's state on the device, and reading them back.

use std::sync::Arc;

use super::Checkpoint;
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Commands, Gpu};

/// A checkpoint on the device, in the flat layout. It is the same for every kernel.
pub(super) struct DeviceState {
    pub weights: Arc<Buffer>,
    /// Both moments, the average, then the preconditioner.
    pub history: Arc<Buffer>,
}

fn history_bytes(checkpoint: &Checkpoint) -> Vec<u8> {
    let Checkpoint { moments: [first, second], average, preconditioner, .. } = checkpoint;
    [first, second, average, preconditioner].map(|part| bytemuck::cast_slice::<f32, u8>(part)).concat()
}

impl DeviceState {
    pub fn new(gpu: &Gpu, checkpoint: &Checkpoint) -> Result<Self> {
        let weights = gpu.buffer_with(bytemuck::cast_slice(&checkpoint.weights))?;
        Ok(Self { weights, history: gpu.buffer_with(&history_bytes(checkpoint))? })
    }

    pub fn write(&self, commands: &mut Commands, checkpoint: &Checkpoint) -> Result<()> {
        commands.write_buffer(&self.weights, 0, bytemuck::cast_slice(&checkpoint.weights))?;
        // The checkpoint may come from a file, or from another optimizer.
        let mut history = history_bytes(checkpoint);
        history.resize(self.history.bytes as usize, 0);
        commands.write_buffer(&self.history, 0, &history)
    }

    pub fn read(&self, commands: &mut Commands) -> Result<CheckpointRead> {
        let weights = commands.read_buffer(&self.weights, 0..self.weights.bytes)?;
        let history = commands.read_buffer(&self.history, 0..self.history.bytes)?;
        Ok(CheckpointRead::InFlight { weights, history })
    }
}

/// A checkpoint on its way to the host.
pub enum CheckpointRead {
    Ready(Checkpoint),
    InFlight { weights: Arc<Buffer>, history: Arc<Buffer> },
}

impl CheckpointRead {
    /// Call this only after the commands that read it have finished.
    pub fn take(self) -> Checkpoint {
        let (weights, history): (Vec<f32>, Vec<f32>) = match self {
            Self::Ready(checkpoint) => return checkpoint,
            Self::InFlight { weights, history } => (weights.read(), history.read()),
        };
        let [first, second, average] = [0, 1, 2].map(|part| history[part * weights.len()..][..weights.len()].to_vec());
        let preconditioner = history[3 * weights.len()..].to_vec();
        Checkpoint { weights, moments: [first, second], average, preconditioner }
    }
}
