//! glslViewer's uniforms for playback, the camera and the light. Its matrices are OpenGL's, with y up.

use glam::{Mat4, Vec3};

use super::{Camera, Host, Value, normal_matrix};

/// The camera that glslViewer has when it shows no model.
const CAMERA: Camera = Camera { eye: Vec3::new(0.0, 0.0, 2.0), near: Some(0.01), far: Some(1000.0), ..Camera::DEFAULT };

const APERTURE: f64 = 16.0;
const SHUTTER_SECONDS: f64 = 1.0 / 125.0;
/// Two to the power of the exposure value, at ISO 100.
const STOPS: f64 = APERTURE * APERTURE / SHUTTER_SECONDS;
const EXPOSURE: f64 = 1.0 / (1.2 * STOPS);

pub fn uniform(host: &Host, name: &str) -> Option<Value> {
    let inputs = host.frame_inputs;
    let number = match name {
        "u_play" => f64::from(!inputs.is_paused),
        "u_resolutionChange" => f64::from(inputs.frame == inputs.resized_frame),
        "u_cameraChange" => f64::from(inputs.frame == inputs.resized_frame || inputs.mouse[2] > 0.0),
        "u_sceneFps" => return host.uniform("iFrameRate"),
        "u_sceneMs" => 1e3 * inputs.dt,
        "u_cameraAperture" => APERTURE,
        "u_cameraShutterSpeed" => SHUTTER_SECONDS,
        "u_cameraSensitivity" => 100.0,
        "u_cameraEv100" => STOPS.log2(),
        "u_cameraExposure" => EXPOSURE,
        "u_iblLuminance" => 30_000.0 * EXPOSURE,
        "u_lightIntensity" => 1.0,
        "u_light" => return Some(Value::vector([0, 1000, 1000])),
        "u_lightColor" => return Some(Value::vector([1; 3])),
        "u_view2d" => return Some(Value::matrix(Mat4::IDENTITY)),
        _ if name.starts_with("u_") => return of_view(host, name),
        _ => return None,
    };
    Some(Value::Number(number))
}

fn of_view(host: &Host, name: &str) -> Option<Value> {
    let camera = host.camera.unwrap_or(CAMERA).orbited(host.frame_inputs.orbit);
    let [near, far] = camera.depth_range();
    let view = camera.view();
    let projection = camera.projection(host.size, true);
    let model = host.transform.unwrap_or(Mat4::IDENTITY);
    // A flat canvas is drawn with no camera, though the camera is still there to be asked about.
    let [drawn_view, drawn_projection] = if host.camera.is_some() { [view, projection] } else { [Mat4::IDENTITY; 2] };
    Some(match name {
        "u_camera" => Value::vector(camera.eye.to_array()),
        "u_cameraTarget" => Value::vector(camera.at.to_array()),
        "u_cameraDistance" => Value::Number(camera.eye.distance(camera.at).into()),
        "u_cameraNearClip" => Value::Number(near.into()),
        "u_cameraFarClip" => Value::Number(far.into()),
        "u_cameraFov" => Value::Number(camera.fov.into()),
        "u_model" => Value::vector(host.camera.map_or(Vec3::ONE, |_| model.w_axis.truncate()).to_array()),
        "u_modelMatrix" => Value::matrix(model),
        "u_viewMatrix" => Value::matrix(drawn_view),
        "u_projectionMatrix" => Value::matrix(drawn_projection),
        "u_modelViewProjectionMatrix" => Value::matrix(drawn_projection * drawn_view * model),
        "u_inverseViewMatrix" => Value::matrix(view.inverse()),
        "u_inverseProjectionMatrix" => Value::matrix(projection.inverse()),
        "u_normalMatrix" => Value::matrix(Mat4::from_mat3(normal_matrix(view))),
        _ => return None,
    })
}
