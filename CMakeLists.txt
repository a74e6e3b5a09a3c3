# The compiled and system-wide parts, which pip cannot install. See docs/jetson.md.
cmake_minimum_required(VERSION 3.20)
project(edge-track LANGUAGES C)
include(GNUInstallDirs)

# Where edge_tracker/runtime/installed.py looks.
set(compiled_parts lib/edge-track)

find_path(NVBUFSURFACE_INCLUDE_DIR nvbufsurface.h
    PATHS /usr/src/jetson_multimedia_api/include /opt/nvidia/deepstream/deepstream/sources/includes)
find_library(NVBUFSURFACE_LIBRARY nvbufsurface PATH_SUFFIXES nvidia tegra)
if(NVBUFSURFACE_INCLUDE_DIR AND NVBUFSURFACE_LIBRARY)
    add_library(edge-track-nvmm MODULE pipelines/nvmm/nvmm_shim.c)
    target_include_directories(edge-track-nvmm SYSTEM PRIVATE "${NVBUFSURFACE_INCLUDE_DIR}")
    target_link_libraries(edge-track-nvmm PRIVATE "${NVBUFSURFACE_LIBRARY}")
    target_compile_options(edge-track-nvmm PRIVATE -Wall -Wextra)
    set_target_properties(edge-track-nvmm PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS edge-track-nvmm DESTINATION ${compiled_parts})
else()
    message(STATUS "Leaving out the NVMM shim: it needs a Jetson's nvidia-l4t-jetson-multimedia-api")
endif()

set(EDGE_TRACK_ARCHITECTURES "" CACHE STRING
    "GPUs to compile the kernels for, such as sm_87;sm_110. Empty: this machine's, or else Orin")
find_program(EDGE_TRACK_PYTHON python3 HINTS "${PROJECT_SOURCE_DIR}/.venv/bin" REQUIRED
    DOC "A Python that has edge-track's dependencies")
find_program(EDGE_TRACK_NVCC nvcc PATHS /usr/local/cuda/bin DOC "OFF to use NVRTC instead")
if(EDGE_TRACK_NVCC)
    set(compiler_options --nvcc "${EDGE_TRACK_NVCC}")
else()
    execute_process(
        COMMAND "${EDGE_TRACK_PYTHON}" -c "from cuda.bindings import nvrtc; nvrtc.nvrtcVersion()"
        RESULT_VARIABLE lacks_compiler ERROR_QUIET)
endif()
if(lacks_compiler)
    message(STATUS "Leaving out the kernels: they need nvcc, or NVRTC in ${EDGE_TRACK_PYTHON}")
else()
    # The files are named by a hash of their source, which only Python knows.
    add_custom_target(kernels ALL
        COMMAND "${EDGE_TRACK_PYTHON}" -m edge_tracker.runtime.gpu.ahead_of_time
            ${compiler_options} "${PROJECT_BINARY_DIR}/kernels" ${EDGE_TRACK_ARCHITECTURES}
        WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)
    install(DIRECTORY "${PROJECT_BINARY_DIR}/kernels/" DESTINATION ${compiled_parts})
endif()

install(FILES edge_tracker/video/element_plugin/python/edgetrack.py
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/gstreamer-1.0/python)
install(FILES pipelines/edge-track.service DESTINATION lib/systemd/system)
install(FILES pipelines/edge-track.toml DESTINATION ${CMAKE_INSTALL_DATADIR}/edge-track)
