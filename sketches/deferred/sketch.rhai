// Deferred shading with a shadow map and 24 lamps. Drag to orbit; try `view normals`, and `watch light.frag:47 sunlit`.
param("sun_height", 35, #{ min: 5, max: 85 });
param("lamps", 24, #{ min: 0, max: 64, integer: true });

let eye = camera(#{ eye: [0, 4, 8], at: [0, 0.3, 0], fov: 40, near: 0.5, far: 60 });
// The sun is a camera too. Its rays are parallel, and the script moves it.
let sun = camera(#{
    eye: |f| {
        let height = radians(f.params.sun_height);
        let bearing = 0.1 * f.time;
        12 * vec3(cos(height) * cos(bearing), sin(height), cos(height) * sin(bearing))
    },
    orthographic: 14, near: 1, far: 24, orbit: false,
});

// The G-buffer: a colour with its roughness, and a normal. The place comes from the depth.
let albedo = target("albedo", #{ format: "rgba8" });
let normals = target("normals");
let shadow = target("shadow", #{ size: [1024, 1024], format: "r8" });

let things = [
    #{ mesh: cube(), transform: translate([0, -0.1, 0]) * scale([5, 0.1, 5]), paint: [0.7, 0.7, 0.7, 0.8] },
    #{ mesh: sphere(), transform: translate([0, 1, 0]), paint: [0.9, 0.3, 0.15, 0.25] },
];
for i in 0..6 {
    let place = rotate([0, 1, 0], 60 * i) * translate([2.8, 0.7, 0]);
    things.push(#{ mesh: cube(), transform: place * scale([0.3, 0.7, 0.3]), paint: [0.3, 0.55, 0.8, 0.5] });
}
for thing in things {
    let shape = #{ mesh: thing.mesh, transform: thing.transform };
    draw(shadow, shape + #{ fragment: "depth.frag", camera: sun, cull: "front" });
    draw([albedo, normals], shape + #{ fragment: "surface.frag", camera: eye, push: #{ paint: thing.paint } });
}

draw(target("out", #{ srgb: true }), #{
    fragment: "light.frag",
    camera: eye,
    bind: #{ albedo: albedo, normals: normals, depth: albedo.depth, shadow_map: shadow.depth, sun: sun },
});
