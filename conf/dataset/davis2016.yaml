# The 30 training clips of DAVIS 2016 (Perazzi et al., CVPR 2016).
_target_: sodlab.data.ClipSet
images: ${data_root}/DAVIS/JPEGImages/480p
masks: ${data_root}/DAVIS/Annotations/480p
clips: [
  bear, bmx-bumps, boat, breakdance-flare, bus, car-turn, dance-jump, dog-agility, drift-turn,
  elephant, flamingo, hike, hockey, horsejump-low, kite-walk, lucia, mallard-fly,
  mallard-water, motocross-bumps, motorbike, paragliding, rhino, rollerblade, scooter-gray,
  soccerball, stroller, surf, swing, tennis, train
]
frames: all
layers:
  flow:
    _target_: sodlab.data.FrameFlow
mask_encoding: graded
mask_foreground: null
mask_ones: ask
official_count: 2079
official_clips: 30
source: DAVIS 2016 at https://davischallenge.org
