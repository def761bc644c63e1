// A noisy path tracer on the left, and on the right the light that a network learns from it. Try `set lamp 0.6`.
param("lamp", 0, #{ min: -0.7, max: 0.7 });

let noisy = target("noisy", #{ size: [320, 180] });
let position = target("position", #{ size: noisy, format: "rgba32f" });
let normal = target("normal", #{ size: noisy });
let light = target("light", #{ size: noisy });
let hit = target("hit", #{ size: noisy, format: "r32f" });
let eye = camera(#{ eye: [0, 0, 2.2], at: [0, -0.03, 0], fov: 36 });

dispatch(#{
    shader: "trace.comp",
    camera: eye,
    bind: #{ noisy: noisy, position: position, normal: normal, light: light, hit: hit },
});

// Each pixel is a sample. They are in the room's space, so the fit holds as the camera moves.
let cache = learn(samples(#{ inputs: [position.rgb, normal.rgb], outputs: [light.rgb], mask: hit }), #{
    name: "cache",
    domain: #{ position: [-1, 1], normal: "direction" },
    loss: "relative_l2",
    budget: "128KiB",
});

let picture = target("picture", #{ size: noisy, scale: 2 });
draw(picture, #{ fragment: "halves.frag", camera: eye, bind: #{ noisy: noisy }, fits: #{ cache: cache } });
show(picture);
