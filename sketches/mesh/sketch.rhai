// A lit, textured mesh as the teacher. Drag to orbit: the samples follow, and the fit goes on.
let source = target("source", #{ size: [480, 270] });
let shine = param("shine", 0.6, #{ min: 0, max: 1 });

draw(source, #{ fragment: "backdrop.frag" });

draw(source, #{
    mesh: mesh("knot.obj"),
    fragment: "lit.frag",
    camera: camera(#{ eye: [0, 0.8, 4.2], fov: 36 }),
    transform: rotate([0, 1, 0], 15) * scale(0.37),
    bind: #{ tiles: image("tiles.png", #{ mipmaps: true }) },
    cull: "back",
});

// The grid of the `fine` recipe holds the texture and the outline.
show(learn(source, #{ recipe: "fine" }));
