// A material with two inputs. After `learn off`, try `view learned` and `set roughness 0.8`: no teacher runs.
param("roughness", 0.45, #{ min: 0.3, max: 1 });
param("light", -40, #{ min: -80, max: 80 });

let source = target("source", #{ size: [256, 256] });
draw(source, #{ fragment: "ball.frag" });

// The params become inputs of the network, beside the parameter.
show(learn(source, #{ inputs: ["roughness", "light"], hidden: [48, 48] }));
