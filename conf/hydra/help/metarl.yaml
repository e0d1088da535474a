app_name: metarl
header: ""
footer: ""
template: |
  metarl: a reproduction suite for meta-reinforcement learning.

    metarl [KEY=VALUE...]       one run, such as: metarl env=maze meta=td_error seed=0,1,2
    metarl -m [KEY=A,B...]      a sweep, with a summary.csv
    metarl reproduce [NAME...]  the papers' figures, tables and claims
    metarl status [DIR]         which runs are finished, partial or failed
    metarl prune [DIR]          what can be removed to free space
    metarl compare DIR...       curves and a ranked table for any runs
    metarl play RUN             an animation of what a run learned
    metarl export RUN           a learned policy that loads without metarl
    metarl dashboard            a wandb workspace with the papers' figures

  Each subcommand has its own --help, and --hydra-help lists Hydra's flags.

  == Groups: choose with GROUP=OPTION ==
  $APP_CONFIG_GROUPS
  == Keys for this choice: set with KEY=VALUE ==
  $CONFIG
