//! A web page that shows a fit, with all that it needs inside it.

use base64::Engine;
use serde_json::json;

use super::heading::note;
use super::shipment::Shipment;
use super::view::View;
use crate::kernel::shader;

/// `code` has the fit and its `mainImage`.
pub fn page(shipment: &Shipment, view: &View, code: &str) -> String {
    let data = json!({
        "name": shipment.program.name,
        "network": shipment.fit.model.describe(),
        "note": note(shipment.fit),
        "controls": view.controls,
        "isAnimated": view.is_animated,
        "orbits": view.orbits,
        "texture": shipment.png.as_ref().map(|png| base64::engine::general_purpose::STANDARD.encode(png)),
    });
    // Only a `<` can end a script element. The script shows these strings as text, and never as markup.
    let data = data.to_string().replace('<', "\\u003c");
    // The user's text goes in last, so that nothing in it is taken for a placeholder.
    let (before, after) = shader!("export/page.html").split_once("<!-- data -->").unwrap_or_default();
    let after = after.replace("<!-- script -->", shader!("export/page.js")).replace("<!-- shader -->", code);
    [before, &data, &after].concat()
}
