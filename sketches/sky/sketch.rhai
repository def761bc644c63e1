// A slow sky function, and a 4 KiB network in its place. Try `set sun_height 25`, `set haze 3` and `swap off`.
param("sun_height", 2, #{ min: 0, max: 90 });
param("haze", 0.8, #{ min: 0.2, max: 3 });

// The network learns the function and not a picture, so it holds for any camera, sun and haze.
let sky = learn(function("sky.glsl", "sky"), #{
    name: "sky",
    domain: #{ view: "direction", sun: "hemisphere", haze: [0.2, 3] },
    loss: "relative_l2",
    budget: "4KiB",
    reset_on_reload: "teacher",
});

draw(target("out", #{ scale: 0.5 }), #{
    fragment: "scene.frag",
    camera: camera(#{ eye: [0, 0.9, 7.5], at: [0, 1.15, 0], fov: 42 }),
    replace: #{ sky: sky },
});
