foreach(example IN ITEMS interpolate draw_scene)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE kinet::kinet kinet_options)
endforeach()
