// An iridescent material that sums 48 wavelengths, and a network in its place. Try `set film 300`, and `swap off`.
param("film", 420, #{ min: 280, max: 520 });

// The thickness is in nanometres. Its domain is wider than `film`'s, since the film varies over the mesh.
let brdf = learn(function("brdf.glsl", "brdf"), #{
    name: "brdf",
    domain: #{ light: "hemisphere", view: "hemisphere", thickness: [200, 600] },
    loss: "relative_l2",
    budget: "2KiB",
    reset_on_reload: "teacher",
});

let picture = target("picture", #{ scale: 0.5 });
draw(picture, #{ fragment: "backdrop.frag" });

draw(picture, #{
    mesh: mesh("knot.obj"),
    fragment: "lit.frag",
    camera: camera(#{ eye: [0, 0.5, 4.6], fov: 36 }),
    transform: |f| rotate([0, 1, 0], 15 + 12 * f.time) * scale(0.37),
    cull: "back",
    replace: #{ brdf: brdf },
});
