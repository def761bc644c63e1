// A feedback simulation: two chemicals that grow into coral. Paint with the mouse; `reset all` starts again.
param("feed", 0.055, #{ min: 0.01, max: 0.09 });
param("kill", 0.062, #{ min: 0.04, max: 0.07 });

// A frame takes eight steps, through a chain of targets. The first reads what the last held one frame ago.
let state = target("state", #{ size: [320, 180], format: "rg32f" });
let before = state.previous;
for n in 1..=8 {
    let after = if n == 8 { state } else { target(`step${n}`, #{ size: state, format: "rg32f" }) };
    draw(after, #{ fragment: "react.frag", bind: #{ before: before } });
    before = after;
}

draw(target("picture", #{ size: state, scale: 2 }), #{ fragment: "shade.frag", bind: #{ state: state } });
