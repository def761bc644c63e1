//! The pass of `learn` and `frozen`, which holds a network. It draws the fit of a target; any other has a view of its own.

use std::sync::Arc;

use half::f16;

use super::call::PassCall;
use super::context::LoadContext;
use super::interface::{BuildContext, Code, LoadedPass, Recorder};
use super::network::{LearnerSpec, Network};
use super::{fits, hooks};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::fit::{Design, Fit};
use crate::graph::{PassArguments, Usage};
use crate::nn::cpu;
use crate::plan::{Backend, Extent, Frozen, Learn, Optimizer, Resource, Supplied, Value};

pub struct InferencePass {
    network: Network,
    weights: Resource,
    output: Resource,
    /// A frozen fit's own `parameter`.
    parameter: Option<Supplied>,
    /// A learner's `custom` code.
    code: Option<Code>,
}

impl InferencePass {
    pub fn of_learner(context: &mut LoadContext, learn: &Learn) -> Result<Self> {
        let site = context.pass.site.key("custom");
        if learn.custom.is_some() && learn.backend == Backend::Cpu {
            return Err(site.error("`custom` is GLSL, so the `cpu` back end cannot run it"));
        }
        let custom = learn.custom.as_ref().map(|path| hooks::load(context, path)).transpose();
        let (hooks, code) = custom.map_err(|error| error.or_at(&site))?.unzip();
        let at_from = |error: Diagnostic| error.or_at(&context.pass.site.key("from"));
        let saved = learn
            .from
            .as_ref()
            .map(|folder| Fit::open_in_sketch(context.files, folder))
            .transpose()
            .map_err(at_from)?;
        let mut choices = learn.choices.clone();
        if hooks.as_ref().is_some_and(|hooks| hooks.custom.optimize) {
            if choices.optimizer.is_some() {
                return Err(site.error("`custom` defines `optimize`, so there can be no `optimizer`"));
            }
            // The user's function takes the place of Adam's step.
            choices.optimizer = Some(Optimizer::Adam);
        }
        let design = match &learn.rows {
            Some(rows) => Design::of_function(&choices, &rows.signature, saved.as_ref()),
            None => Design::of_picture(&choices, learn.domain.inputs.len(), saved.as_ref()),
        };
        let Design { form, model, mut training, steps, warning } =
            design.map_err(|(key, why)| context.pass.site.key(key).error(format!("`{key}`: {why}")))?;
        saved.iter().try_for_each(|fit| fit.check_suits(&form, &model, &learn.domain)).map_err(at_from)?;
        if hooks.as_ref().is_some_and(|hooks| hooks.custom.loss || hooks.custom.loss_gradient)
            && model.desc.outputs != 3
        {
            return Err(
                site.error(format!("a `custom` loss takes three outputs, and this teacher has {}", model.desc.outputs))
            );
        }
        if let Some(warning) = warning {
            context.warn(context.pass.site.key("budget").warning(warning));
        }
        if let (Extent::Fixed([width, height]), None) = (context.plan.targets[learn.teacher].extent, &learn.rows) {
            training = training.for_pixels(width * height);
        }
        let network = Network {
            form,
            model,
            domain: learn.domain.clone(),
            backend: learn.backend,
            arithmetic: None,
            saved: saved.map(Arc::new),
            learner: Some(LearnerSpec { learn: learn.clone(), training, usual_steps: steps, hooks }),
        };
        Ok(Self { code, ..Self::new(context, network)? })
    }

    pub fn of_frozen_fit(context: &LoadContext, frozen: &Frozen) -> Result<Self> {
        let fit =
            Fit::open_in_sketch(context.files, &frozen.folder).map_err(|error| error.or_at(&context.pass.site))?;
        let network = Network {
            form: fit.form.clone(),
            model: fit.model.clone(),
            domain: fit.domain.clone(),
            backend: frozen.backend,
            arithmetic: None,
            saved: Some(Arc::new(fit)),
            learner: None,
        };
        Ok(Self { parameter: frozen.parameter.clone(), ..Self::new(context, network)? })
    }

    fn new(context: &LoadContext, mut network: Network) -> Result<Self> {
        let index = context.index();
        let Some(output) = context.plan.targets.iter().position(|target| target.network == Some(index)) else {
            bail!("`{}` has no output", context.pass.name)
        };
        network.arithmetic = context.plan.is_called(index).then(|| fits::arithmetic(&context.target, &network));
        Ok(Self {
            network,
            weights: Resource::Weights(index),
            output: Resource::Target(output),
            parameter: None,
            code: None,
        })
    }
}

impl LoadedPass for InferencePass {
    fn usage(&self) -> Usage {
        if !self.network.is_picture() {
            return Usage::default();
        }
        Usage { reads: vec![self.weights], writes: vec![self.output], ..Usage::default() }
    }

    /// The content of its weights says all that there is to say.
    fn signature(&self) -> u64 {
        0
    }

    fn arguments(&self, call: &PassCall) -> Result<PassArguments> {
        let mut coordinates = self.network.domain.coordinates(&call.inputs);
        if let Some(parameter) = call.option("parameter", &self.parameter, Value::number)? {
            coordinates[0] = parameter as f32;
        }
        Ok(PassArguments { coordinate_bits: coordinates.map(f32::to_bits), ..PassArguments::default() })
    }

    /// The kernel belongs to the `DeviceFit`, because autotuning replaces it while the sketch runs.
    fn build(&self, _: &BuildContext) -> Result<Recorder> {
        let Network { backend, saved, learner, .. } = &self.network;
        let fit_on_cpu = saved.clone().filter(|_| learner.is_none() && *backend == Backend::Cpu);
        let output = self.output;
        Ok(Box::new(move |commands, invocation| {
            let image = invocation.store.object(output)?.image()?;
            let extent = invocation.arguments.extent.unwrap_or(image.size);
            let coordinates = invocation.arguments.coordinates();
            if let Some(fit) = &fit_on_cpu {
                let pixels = cpu::image(&fit.model, &fit.weights, extent, &coordinates);
                let texels: Vec<f16> = pixels.into_iter().flatten().map(f16::from_f32).collect();
                return commands.write_image(image, extent, bytemuck::cast_slice(&texels));
            }
            let Some(fit) = invocation.fit else { bail!("`{}` has no weights on the device", invocation.pass.name) };
            fit.painter()?.draw(commands, image, extent, &coordinates)
        }))
    }

    fn code(&self) -> Option<&Code> {
        self.code.as_ref()
    }

    fn network(&self) -> Option<&Network> {
        Some(&self.network)
    }
}
