foreach(example IN ITEMS interpolate flow_stream track custom_op in_place_error draw_scene)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE kinet::kinet kinet_options)
endforeach()
