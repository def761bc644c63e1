// Particles in a buffer: a compute pass moves them, and a draw reads them with no mesh.
param("swirl", 1.0, #{ min: 0, max: 3 });

let particles = buffer("particles", #{ len: 60000, dtype: "vec4" });

// `once`: it runs at the start, when this shader changes, and on `reset all`.
dispatch(#{ shader: "scatter.comp", once: true, bind: #{ particles: particles } });
dispatch(#{ shader: "move.comp", bind: #{ particles: particles } });

draw(target("picture", #{ size: [640, 360] }), #{
    vertex: "point.vert",
    fragment: "point.frag",
    vertices: particles.len,
    topology: "points",
    blend: "add",
    clear: [0.01, 0.01, 0.03, 1],
    camera: camera(#{ eye: [0, 1.6, 2.6], at: [0, -0.15, 0] }),
    bind: #{ particles: particles },
});
