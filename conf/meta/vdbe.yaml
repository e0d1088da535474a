controller:
  vdbe: metarl.meta.vdbe.VDBE
sigma: 1.0      # changes of value well below this, in the unit of reward, end exploration
softmax: false  # true explores by the Boltzmann policy at algo.temperature, rather than uniformly
