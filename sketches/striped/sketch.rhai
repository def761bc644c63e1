// An expensive striped picture, and a network that learns it.
let source = target("source", #{ size: [480, 270], format: "rgba32f" });

draw(source, #{
    fragment: "teacher.frag",
    push: |f| #{ state: [f.width, f.height, f.parameter, 0] },
});

show(learn(source));
