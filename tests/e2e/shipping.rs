//! Exports of fits. Other programs compile and run them, and the results are held to `pupil eval`.

mod languages;
mod pages;
mod writing;

use crate::support::*;

/// A fit of each kind, by the name of its folder, with the corners of a box a little beyond its domain.
const FITS: [(&str, &[f64], &[f64]); 4] = [
    ("picture", &[-1.0, -1.0, -1.0, 0.0], &[1.0, 1.0, 1.0, 2.0]),
    ("function", &[-0.1, -1.2, 1.9, -6.0], &[1.1, 1.2, 3.1, 6.0]),
    ("field", &[90.0, -15.0, -5.0], &[150.0, 15.0, 35.0]),
    ("images", &[-1.0, -1.0, 0.0], &[2.0, 2.0, 4.5]),
];
/// 157,959 weights, most of them in hashed grids.
const FINE: (&str, &[f64], &[f64]) = ("fine", &[-1.0; 3], &[1.0; 3]);

fn with_fits() -> Folder {
    let folder = Folder::new();
    folder.copy_in(&project("tests/fixtures/schema3"), "");
    folder.copy_in(&project("tests/fixtures/schema2"), "picture");
    folder.copy_in(&project("sketches/frozen/sky"), "fine");
    folder
}

impl Folder {
    /// Gives the event `done`.
    #[track_caller]
    fn export(&self, arguments: &str) -> Value {
        self.run(&format!("export {arguments} --json")).ok().events().pop().unwrap()
    }

    /// The same with no verdict, for a test that runs the code itself.
    #[track_caller]
    fn export_unjudged(&self, arguments: &str) -> Value {
        self.export(&format!("{arguments} --device no-such-device"))
    }

    /// Runs a script of `tests/runners`, and gives what it prints.
    #[track_caller]
    fn runner(&self, name: &str, work: &Value) -> String {
        self.python(&[project(&format!("tests/runners/{name}.py")).to_str().unwrap(), &work.to_string()])
    }

    fn saved_array(&self, name: &str) -> Array {
        Array::parse(&self.read(name))
    }

    fn set_note(&self, fit: &str, note: &str) {
        let mut manifest = self.manifest(fit);
        manifest["fixedState"] = note.into();
        self.write(&format!("{fit}/weights.json"), manifest.to_string());
    }
}

/// It tries to end a comment, a string, a template and an element, and to continue a line.
const HOSTILE_NOTE: &str = "é */ \\\nbroken\r#error out ??/\u{2028}x\u{85}y\0 `${throw 1}` \" </script><script>throw 2</script> \
                            <!-- <script> <!-- shader --> <img src=x onerror='throw 3'> \\";
