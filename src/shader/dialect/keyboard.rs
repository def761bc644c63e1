//! What `#iKeyboard` gives a shader.

pub const SAMPLER: &str = "iKeyboard";

/// The first of a run of JavaScript's key codes, and the names of those keys.
const KEYS: [(u8, &str); 14] = [
    (8, "Backspace Tab"),
    (13, "Enter"),
    (16, "Shift Ctrl Alt Pause Caps"),
    (27, "Escape"),
    (33, "PageUp PageDown End Home LeftArrow UpArrow RightArrow DownArrow"),
    (45, "Insert Delete"),
    (48, "0 1 2 3 4 5 6 7 8 9"),
    (65, "A B C D E F G H I J K L M N O P Q R S T U V W X Y Z LeftWindow RightWindows Select"),
    (96, "Numpad0 Numpad1 Numpad2 Numpad3 Numpad4 Numpad5 Numpad6 Numpad7 Numpad8 Numpad9 NumpadMultiply NumpadAdd"),
    (109, "NumpadSubtract NumpadPeriod NumpadDivide F1 F2 F3 F4 F5 F6 F7 F8 F9 F10 F11 F12"),
    (144, "NumLock ScrollLock"),
    (186, "SemiColon Equal Comma Dash Period ForwardSlash GraveAccent"),
    (219, "OpenBracket BackSlash CloseBraket"),
    (222, "SingleQuote"),
];

/// The texture, a function for each of its rows, and a constant for each key.
pub fn glsl() -> String {
    let mut code = format!("uniform sampler2D {SAMPLER};\n");
    for (row, state) in ["Down", "Pressed", "Toggled", "Released"].into_iter().enumerate() {
        code += &format!(
            "bool isKey{state}(int key) {{ return texelFetch({SAMPLER}, ivec2(key & 255, {row}), 0).r > 0.0; }}\n"
        );
    }
    for (first, names) in KEYS {
        code.extend(names.split(' ').zip(first..).map(|(name, number)| format!("const int Key_{name} = {number};\n")));
    }
    code
}
