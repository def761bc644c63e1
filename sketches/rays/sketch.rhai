// A ray-traced teacher with shadows and reflections. It needs a device with ray tracing.
let source = target("source", #{ size: [400, 225] });

let world = scene([
    #{ mesh: quad(), transform: rotate([1, 0, 0], -90) * scale(40) },
    #{ mesh: sphere(), transform: translate([-1.1, 1, 0]) },
    #{ mesh: sphere(), transform: translate([0.5, 0.45, 1.3]) * scale(0.45) },
    #{ mesh: cube(), transform: translate([1.5, 0.7, -0.4]) * rotate([0, 1, 0], 30) * scale(0.7) },
]);

// One ray for each pixel of the output.
trace(#{
    raygen: "camera.rgen",
    miss: "sky.rmiss",
    closest_hit: "surface.rchit",
    camera: camera(#{ eye: [0.5, 2.2, 6], at: [0.1, 0.7, 0], fov: 34 }),
    bind: #{ world: world, vertices: world.vertices, picture: source },
});

show(learn(source, #{ recipe: "fine" }));
