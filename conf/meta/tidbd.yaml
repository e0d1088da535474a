controller:
  tidbd: metarl.meta.tidbd.TIDBD
theta: 0.01  # the meta step size. Every step size starts at algo.alpha.
