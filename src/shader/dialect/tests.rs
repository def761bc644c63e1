//! Half-typed shaders, as a save can catch them.

use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::shader::Stage;

const DECLARATIONS: &str = "precision highp float ;\nuniform vec2 u_mouse , at [ 2 ] ;\nuniform float gain = 0.5 ;
uniform sampler2D wall ;\nvarying vec2 v_texcoord ;\nstruct Ray { vec3 from ; } ;
float fma ( float shared , out Ray ray ) { float sum , parts [ 2 ] ; for ( int n ; n < 2 ; n ++ ) sum += shared ;
return smoothstep ( 0. , sum , max ( sum , gain ) ) ; }\n";
const ENTRIES: [&str; 2] = [
    "void main ( ) { Ray ray ; gl_FragColor = texture2D ( wall , v_texcoord ) * fma ( u_mouse . x , ray ) ; }",
    "void mainImage ( out vec4 colour , in vec2 pixel ) { colour += texture ( iChannel0 , pixel ) * iTime ; }",
];

static COMPILER: LazyLock<std::sync::Arc<Compiler>> = LazyLock::new(Compiler::start);

fn translated(text: &str) -> Result<Option<Module>> {
    let glsl = Glsl::built_in("a.frag", text, Stage::Fragment);
    let Some(foreign) = DialectShader::read(&COMPILER, &glsl, None, Varyings::FullScreen)? else { return Ok(None) };
    let setting = TranslateOptions {
        target: Shape::Flat,
        varyings: Varyings::FullScreen,
        is_library: false,
        is_sound: false,
        clamps: true,
        shape_of: &|_| Shape::Flat,
        is_filled: &|_| false,
        shared: &[],
    };
    let translation = foreign.translate(&setting).map_err(Diagnostic::error)?;
    translation.compile(&COMPILER, &glsl).map(|(module, _)| Some(module))
}

#[test]
fn the_whole_shaders_translate() {
    for entry in ENTRIES {
        assert_eq!(COMPILER.validate(&translated(&[DECLARATIONS, entry].concat()).unwrap().unwrap().words()), Ok(()));
    }
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn a_half_typed_shader_gives_an_error_or_valid_code(entry in 0..2_usize, edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 1..3)) {
        let text = [DECLARATIONS, ENTRIES[entry]].concat();
        let mut words: Vec<&str> = text.split(' ').collect();
        for (place, other, kind) in edits {
            let at = place.index(words.len());
let word = *other.get(&words);
            match kind % 4 {
                0 => words[at] = "",
                1 => words[at] = word,
                2 => words.insert(at, word),
                _ => words.truncate(at + 1),
            }
        }
        match translated(&words.join(" ")) {
            Ok(module) => prop_assert!(module.is_none_or(|module| COMPILER.validate(&module.words()).is_ok())),
            Err(error) => prop_assert!(!error.message.is_empty()),
        }
    }
}
