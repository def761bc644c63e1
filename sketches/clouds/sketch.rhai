// Ray-marched clouds, and a stand-in that is far cheaper. Type `measure`, then `learn off` and `view learned`.
let source = target("source", #{ size: [320, 180] });

draw(source, #{ fragment: "clouds.frag" });

// `time` makes the parameter stand for these seconds, so the network learns the animation.
show(learn(source, #{ recipe: "fine", time: [0, 4] }));
