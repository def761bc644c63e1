// Your own loss and optimizer, edited live in training.glsl, beside the standard ones.
let source = target("source", #{ size: [320, 180] });
draw(source, #{ fragment: "petals.frag" });

// Two learners of one teacher. `view plain` or `view mine`, then `view compare` or `measure`.
learn(source, #{ name: "plain" });
show(learn(source, #{ name: "mine", custom: "training.glsl" }));
