if(SHARDSCOPE_QT)
    add_subdirectory(desktop)
endif()
add_subdirectory(app)
