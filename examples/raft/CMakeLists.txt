cmake_minimum_required(VERSION 3.22)
project(raft LANGUAGES CXX)

find_package(kinet 0.2 REQUIRED COMPONENTS commands)
add_executable(raft raft.cpp)
target_link_libraries(raft PRIVATE kinet::commands)
