// Three textures and their mipmaps in one 40 KiB network. Zoom in, and try `swap off` and `set lamp 0.5`.
param("lamp", 1.5, #{ min: 0.3, max: 4 });

let albedo = image("albedo.png", #{ mipmaps: true });
let normal = image("normal.png", #{ mipmaps: true });
let surface = image("surface.png", #{ mipmaps: true });

// The three share their edges, so one network holds them in fewer bytes than three would.
let material = learn(#{ albedo: albedo, normal: normal, surface: surface }, #{
    name: "material",
    budget: "40KiB",
    mips: true,
    reset_on_reload: "teacher",
});

draw(target("picture", #{ scale: 0.5 }), #{
    mesh: quad(),
    fragment: "floor.frag",
    camera: camera(#{ eye: [0, 1.15, 2.1], at: [0, 0, 0], fov: 42 }),
    transform: rotate([1, 0, 0], -90) * scale(30),
    bind: #{ albedo_map: albedo, normal_map: normal, surface_map: surface },
    replace: #{ material: material },
});
